// What the cards and the maps share. Names from the data only ever become text nodes.

const byId = (id) => document.getElementById(id);
const explorer = JSON.parse(byId("explorer").textContent) ?? { segments: [], items: [] };
const segmentOf = new Map(explorer.segments.map((segment) => [segment.id, segment]));

/** An attribute whose name begins with "on" is a listener. Children that are false or missing are passed over. */
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const whole = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.0005 ? "<0.1%" : `${(100 * share).toFixed(1)}%`);
const times = (lift) => (lift == null ? "" : `${lift >= 100 ? whole(Math.round(lift)) : lift.toFixed(1)}×`);
const amount = (number) =>
  number.toLocaleString("en", Math.abs(number) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 });
/** For searching: with no letter case and no accents. */
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

function markOf(segment) {
  const { colours, shapes, neutral } = explorer.marks;
  return { d: shapes[(segment ?? 0) % shapes.length], fill: segment == null ? neutral : colours[segment % colours.length] };
}

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

for (const button of document.querySelectorAll(".save")) {
  button.addEventListener("click", () => {
    const figure = button.closest("figure");
    const name = figure.querySelector("h3").textContent.toLowerCase().match(/\w+/g).join("-");
    download(`${name}.svg`, "image/svg+xml", new XMLSerializer().serializeToString(figure.querySelector("svg")));
  });
}
