// Everything on the page is built here from nodes, so names from the atlas always stay text.

export const settings = JSON.parse(document.getElementById("settings").textContent);
export const looks = Object.fromEntries(settings.looks.map((look) => [look.status, look]));
export const byId = (id) => document.getElementById(id);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat(2).filter((child) => child != null && child !== false));
  return node;
}

export const el = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// A live update must not take the keyboard's place away.
export function fill(node, ...children) {
  const key = node.contains(document.activeElement) && document.activeElement.dataset.key;
  node.replaceChildren();
  filled(node, {}, children);
  if (key) node.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

export function setOptions(select, options) {
  if (select.dataset.options === JSON.stringify(options)) return;
  const chosen = select.value;
  select.dataset.options = JSON.stringify(options);
  fill(select, options.map(([value, text]) => el("option", { value, selected: value === chosen }, text)));
}

export const swatch = ({ fill, edge, size = 1 }) =>
  svg("svg", { class: "swatch", viewBox: "-9 -9 18 18", "aria-hidden": "true" },
    svg("circle", { r: 7.5 * size, fill, stroke: edge, "stroke-width": 1.5 }));

export const figures = (pairs) =>
  el("div", { class: "figures" },
    pairs.map(([value, name, detail]) => el("div", {}, el("b", {}, value ?? "–"), el("small", {}, name, detail && el("span", {}, detail)))));

export const number = (value) => (value == null ? null : Math.round(value).toLocaleString("en"));
export const percent = (share) => (share == null ? null : `${Math.round(share * 100)}%`);
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const fileName = (path) => path.split("/").pop();

export function age(time) {
  if (!time) return "at an unknown time";
  const minutes = (Date.now() - new Date(time)) / 60000;
  if (minutes < 0) return `on ${time.slice(0, 10)}`;
  if (minutes < 1) return "just now";
  if (minutes < 90) return `${counted(Math.round(minutes), "minute")} ago`;
  if (minutes < 2880) return `${counted(Math.round(minutes / 60), "hour")} ago`;
  return `${counted(Math.round(minutes / 1440), "day")} ago`;
}
