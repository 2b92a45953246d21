// A run's test samples: as cards, in the drawer that a confusion cell opens, and as mistakes.

const webp = (base64) => `data:image/webp;base64,${base64}`;

// A picture holds several moments side by side. It plays them in turn or, with `still`, shows them all.
function picture(content, index, still = false) {
  if (index < 0) return null;
  const [moments, aspect, frames, heat] = content.pictures[index];
  const box = element("div", { className: still ? "picture still" : "picture" });
  box.style.setProperty("--moments", moments);
  box.style.setProperty("--aspect", Math.min(Math.max(aspect, 0.5), 2));
  box.append(element("img", { src: webp(frames), alt: "" }));
  if (heat) box.append(element("img", { src: webp(heat), alt: "", className: "heat" }));
  return box;
}

function description(content, run, clip) {
  const [id, file, start, end] = content.names[run.names[clip]];
  const [truth, guess] = [run.classes[run.labels[clip]], run.classes[run.predicted[clip]]];
  const frames = end - start > 1 ? `frames ${count(start)}–${count(end - 1)}` : `frame ${count(start)}`;
  const right = run.labels[clip] === run.predicted[clip];
  return element(
    "figcaption",
    { title: id },
    element("b", {}, truth),
    right ? null : element("span", { className: "wrong" }, ` taken for ${guess}`),
    element("small", {}, `score ${run.scores[clip].toFixed(2)}`),
    element("small", {}, `${file}, ${frames}`),
  );
}

function card(content, run, clip) {
  return element("figure", { className: "clip" }, picture(content, run.pictures[clip]), description(content, run, clip));
}

function openCell(content, run, label, predicted) {
  const clips = [...run.labels.keys()].filter((i) => run.labels[i] === label && run.predicted[i] === predicted);
  clips.sort((a, b) => run.scores[b] - run.scores[a]);
  const total = run.counts[label][predicted];
  const listed = clips.length < total ? `The ${count(clips.length)} most confident of ${count(total)}` : count(total);
  const outcome = label === predicted ? ", recognised" : ` taken for ${run.classes[predicted]}`;
  const about = [`${listed} of the test ${run.samples}`, run.name, content.stamp].filter(Boolean).join(" · ");

  const drawer = document.getElementById("drawer");
  const cards = element("div", { className: "clips" });
  const close = element("button", { onclick: () => drawer.close() }, "Close");
  drawer.replaceChildren(
    element(
      "div",
      {},
      element("div", { className: "heading" }, element("h2", {}, run.classes[label] + outcome), close),
      element("p", { className: "caption" }, about),
      cards,
      inBatches(cards, clips, 48, (clip) => card(content, run, clip)),
    ),
  );
  drawer.onclick = (event) => event.target === drawer && drawer.close();
  hideTip();
  drawer.showModal();
}

function showMistakes(content, section) {
  const list = section.querySelector(".mistakes");
  const box = element("input", { type: "checkbox", checked: true });
  const toggle = element("label", {}, box, " Overlay");
  box.onchange = () => list.classList.toggle("plain", !box.checked);

  function show(run) {
    const cards = run.mistakes.map(([clip, overlay]) => {
      const shown = picture(content, overlay < 0 ? run.pictures[clip] : overlay, true);
      return element("figure", { className: "clip" }, shown, description(content, run, clip));
    });
    list.replaceChildren(...(cards.length ? cards : [`None of the test ${run.samples} was mistaken.`]));
    toggle.hidden = section.querySelector(".caption").hidden = !list.querySelector(".heat");
  }

  const heading = section.querySelector(".heading");
  if (content.runs.length > 1) {
    const choice = element("select", { ariaLabel: "Run" }, ...content.runs.map((run) => new Option(run.name)));
    choice.onchange = () => show(content.runs[choice.selectedIndex]);
    heading.append(choice);
  }
  heading.append(toggle);
  if (content.runs.length) show(content.runs[0]);
}
