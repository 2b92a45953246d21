// The scripts in this folder are joined into one module. Text reaches the page only as text nodes.

function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null));
  return node;
}

const count = (number) => number.toLocaleString("en");

async function unpack(id) {
  const letters = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(letters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = letters.charCodeAt(i);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
}

// Appends `items` a batch at a time, and returns the button that asks for the next.
function inBatches(container, items, size, build) {
  let shown = 0;
  const more = element("button", { className: "more" });
  more.onclick = () => {
    container.append(...items.slice(shown, (shown += size)).map(build));
    more.hidden = shown >= items.length;
    more.textContent = `Show more (${count(items.length - shown)} left)`;
  };
  more.onclick();
  return more;
}

function filterBox(what, onChange) {
  const box = element("input", { type: "search", placeholder: `Filter ${what}`, ariaLabel: `Filter ${what}` });
  box.oninput = () => {
    const words = box.value.toLowerCase().split(/\s+/);
    onChange((text) => words.every((word) => text.toLowerCase().includes(word)));
  };
  return box;
}

function showTip(event, ...children) {
  const tip = document.getElementById("tip");
  tip.replaceChildren(...children);
  tip.hidden = false;
  const beside = (at, size, room) => (at + 16 + size < room ? at + 16 : Math.max(at - 16 - size, 0));
  tip.style.left = `${beside(event.clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${beside(event.clientY, tip.offsetHeight, innerHeight)}px`;
}

function hideTip() {
  document.getElementById("tip").hidden = true;
}
