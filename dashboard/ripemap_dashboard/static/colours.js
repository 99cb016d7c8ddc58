// How trees are painted for each choice of "Colour by", and the legend that says so.
import { el, looks, number, percent, settings, swatch } from "./dom.js";

// From light to dark, so that it reads without colour vision.
const RAMP = ["#f6e8a6", "#e9a24b", "#c4493a", "#5f1440"];
const UNCHANGED = { fill: "#e3e5dc", edge: "#c3c7ba", size: 0.5 };
const byStatus = (key) => ["match", ["get", "status"], ...settings.looks.flatMap((look, code) => [code, look[key]]), looks.not_seen[key]];

export function paint(mode, mostFruit) {
  const parts = ["fill", "edge", "size"];
  if (mode === "status") return parts.map(byStatus);
  if (mode === "changed") return parts.map((key) => ["case", ["==", ["get", "changed"], 1], byStatus(key), UNCHANGED[key]]);
  const top = mode === "fruit" ? mostFruit : 1;
  const ramp = ["interpolate", ["linear"], ["get", mode], ...RAMP.flatMap((colour, n) => [(top * n) / 3, colour])];
  const unseen = ["==", ["get", "status"], settings.looks.length - 1];
  const known = { fill: ramp, edge: "#5b4a3c", size: 0.9 };
  return parts.map((key) => ["case", ["!=", ["get", mode], null], known[key], unseen, looks.not_seen[key], looks.unclear[key]]);
}

export function legend(mode, mostFruit, counts) {
  const entry = (look, text, count) => el("li", {}, swatch(look), text, count != null && el("small", {}, number(count)));
  if (mode === "status") return settings.looks.map((look) => entry(look, look.label, counts?.[look.status]));
  if (mode === "changed") return [...settings.looks.slice(0, -1).map((look) => entry(look, `Now ${look.label.toLowerCase()}`)), entry(UNCHANGED, "No change")];
  const name = (share) => (mode === "fruit" ? `${number(share * mostFruit)} fruit` : `${percent(share)} ${mode === "confidence" ? "sure" : "ripe"}`);
  const steps = RAMP.map((fill, n) => entry({ fill, edge: "#5b4a3c", size: 0.9 }, name(n / 3)));
  return [...steps.reverse(), entry(looks.unclear, "Unknown"), entry(looks.not_seen, "Not seen")];
}
