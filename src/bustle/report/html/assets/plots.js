// Plotly draws the panels. Titles, legends and tooltips are the page's own, so that names in them stay text.

const LOOK = {
  font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#3d4757" },
  margin: { l: 8, r: 12, t: 6, b: 8 },
  showlegend: false,
  hovermode: "closest",
};

// A page may have hundreds of panels, so each is drawn when it comes near the window.
const nearWindow = new IntersectionObserver(
  (entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      nearWindow.unobserve(target);
      setTimeout(target.draw);
    }
  },
  { rootMargin: "200px" },
);

function tipFor(content, plot, panel, point) {
  const run = content.runs[panel.run];
  if (plot.kind === "tsne") return [card(content, run, panel.clips[point.curveNumber][point.pointNumber])];
  if (plot.kind === "confusion") {
    const [truth, guess] = [run.classes[point.y], run.classes[point.x]];
    const share = `${count(run.counts[point.y][point.x])} ${run.samples}, ${Math.round(100 * point.z)}% of the class`;
    return [element("b", {}, point.x === point.y ? truth : `${truth} taken for ${guess}`), element("small", {}, share)];
  }
  const values = [point.x, point.y].map((value, axis) => {
    const text = typeof value === "number" ? value.toLocaleString("en", { maximumSignificantDigits: 6 }) : value;
    return element("small", {}, `${panel.axes[axis]} ${text}`);
  });
  return [element("b", {}, panel.series[point.curveNumber][0]), ...values];
}

function commonestConfusions(content, run) {
  const cells = run.counts.flatMap((row, i) => row.flatMap((n, j) => (n && i !== j ? [{ n, i, j }] : [])));
  const buttons = cells
    .sort((a, b) => b.n - a.n)
    .slice(0, 8)
    .map(({ n, i, j }) => {
      const text = `${run.classes[i]} → ${run.classes[j]} · ${count(n)}`;
      return element("button", { onclick: () => openCell(content, run, i, j) }, text);
    });
  return element("div", { className: "legend confusions" }, ...buttons);
}

function heightOf(content, plot, panel) {
  if (plot.kind === "bars") return 40 + 34 * panel.data.length;
  if (plot.kind === "confusion") {
    const classes = content.runs[panel.run].classes.length;
    return Math.min(plot.columns === 1 ? 310 + 14 * classes : (plot.columns === 2 ? 290 : 190) + 4 * classes, 1100);
  }
  if (plot.panels.length > 1 || plot.kind === "charts") return 270;
  return plot.small ? (plot.kind === "curves" ? 290 : 370) : 540;
}

function panelOf(content, plot, panel, isShown) {
  const area = element("div", { className: "area" });
  const run = content.runs[panel.run];
  if (plot.kind === "frames") area.style.aspectRatio = panel.aspect;
  else area.style.height = `${heightOf(content, plot, panel)}px`;
  area.restyle = () => area.data && Plotly.restyle(area, { visible: panel.series.map(isShown) });
  area.draw = async () => {
    if (!area.isConnected) return;
    const data = panel.data.map((trace, i) => ({ ...trace, hoverinfo: "none", visible: isShown(panel.series[i]) }));
    await Plotly.newPlot(area, data, { ...LOOK, ...panel.layout }, { displayModeBar: false, responsive: true });
    area.on("plotly_hover", ({ event, points }) => showTip(event, ...tipFor(content, plot, panel, points[0])));
    area.on("plotly_unhover", hideTip);
    if (plot.kind === "confusion") area.on("plotly_click", ({ points: [{ x, y }] }) => openCell(content, run, y, x));
    area.classList.add("drawn");
  };
  nearWindow.observe(area);
  const titled = panel.title && (plot.panels.length > 1 || content.runs.length > 1);
  const shortcuts = plot.kind === "confusion" && plot.columns === 1 && run.classes.length > 2;
  return element(
    "figure",
    {},
    titled ? element("figcaption", {}, panel.title) : null,
    area,
    shortcuts ? commonestConfusions(content, run) : null,
  );
}

function showPlot(content, plot, section) {
  let picked = new Set(); // Legend entries. With none picked, all are shown.
  const isShown = (series) => !series || !picked.size || picked.has(`${series[1]} ${series[0]}`);
  const panels = element("div", { className: "panels" });
  const legend = element("div", { className: "legend" });
  const rest = element("div");
  panels.style.setProperty("--columns", plot.columns);

  function pick(keys) {
    picked = keys;
    for (const button of legend.children) button.ariaPressed = picked.has(button.key);
    for (const area of panels.querySelectorAll(".area")) area.restyle();
  }
  for (const [name, number, colour] of plot.legend) {
    const button = element("button", { key: `${number} ${name}`, title: "Show only the ones clicked" }, name);
    button.style.setProperty("--colour", colour);
    button.onclick = () => pick(picked.delete(button.key) ? picked : picked.add(button.key));
    legend.append(button);
  }

  function fill(matches) {
    for (const area of panels.querySelectorAll(".area")) Plotly.purge(area);
    panels.replaceChildren();
    const chosen = plot.panels.filter((panel) => matches(panel.title));
    const batch = plot.columns === 1 ? 2 : plot.panels.length > 18 ? 3 * plot.columns : 18;
    rest.replaceChildren(inBatches(panels, chosen, batch, (panel) => panelOf(content, plot, panel, isShown)));
  }
  const heading = section.querySelector(".heading");
  legend.hidden = !plot.legend.length;
  heading.after(legend, panels, rest);
  fill(() => true);
  if (plot.panels.length > 6) heading.append(filterBox("panels", fill));
  if (plot.panels.length === 1 && plot.legend.length > 12) {
    const box = filterBox("the legend", (matches) => {
      for (const button of legend.children) button.hidden = !matches(button.textContent);
      const left = [...legend.children].filter((button) => !button.hidden);
      pick(new Set(box.value ? left.map((button) => button.key) : []));
    });
    heading.append(box);
  }
}
