import { get, oneAtATime, put } from "./api.js";
import { byId, counted, el, fill, looks, number, percent, setOptions, svg } from "./dom.js";

const RUNS_AT_FIRST = 150;
const SHEET = { width: 700, height: 420, margin: 36 };

export class PickList {
  #list; #onRun; #hasMap; #shown = RUNS_AT_FIRST;

  constructor(onRun) {
    this.#onRun = onRun;
    byId("filters").addEventListener("change", this.refresh);
    byId("print").addEventListener("click", () => print());
    addEventListener("beforeprint", () => this.#forPaper());
    addEventListener("afterprint", () => this.#draw());
  }

  show({ map }) {
    this.#hasMap = !!map;
    const { block, variety } = byId("filters").elements;
    setOptions(block, [["", "All blocks"], ...(map?.blocks ?? []).filter((b) => b.block).map((b) => [b.block, `Block ${b.block}`])]);
    setOptions(variety, [["", "All varieties"], ...(map?.varieties ?? []).map((name) => [name, name])]);
    this.refresh();
  }

  refresh = oneAtATime(async () => {
    const { block, variety, ripeness } = Object.fromEntries(new FormData(byId("filters")));
    const started = performance.now();
    this.#list = await get("picklist", { block, variety, nearly: ripeness === "nearly", least_ripe: ripeness === "ripest" && 0.8 });
    this.#draw();
    // On a large orchard this list is the costliest thing on the page, so it rests between runs.
    await new Promise((resolve) => setTimeout(resolve, Math.max(0, 4 * (performance.now() - started - 100))));
  });

  #draw(most = this.#shown) {
    if (!this.#list) return;
    const { title, runs, held } = this.#list;
    const blocks = Map.groupBy(runs.slice(0, most), (run) => run.block);
    const more = () => { this.#shown *= 4; this.#draw(); };
    // On paper it stands in for the headline, which knows nothing of the filters.
    byId("sheet-title").textContent = [this.#place(), title].filter(Boolean).join(": ");
    fill(byId("runs"),
      held.map(({ block, reason }) => el("p", { class: "notice" }, `${block ? `Block ${block}` : "The orchard"} is held back: ${reason}.`)),
      !runs.length && el("p", { class: "soft" }, this.#hasMap ? "Nothing to pick with these filters." : "A pick list needs trees from an orchard map."),
      [...blocks].map(([block, own]) => [el("h3", {}, block ? `Block ${block}` : "Rows"), el("ul", {}, own.map((run) => this.#item(run)))]),
      runs.length > most && el("p", { class: "more" }, el("button", { click: more }, `Show more of ${number(runs.length)}`)));
  }

  #place() {
    const { block, variety, ripeness } = byId("filters").elements;
    const chosen = [byId("survey"), block, variety].filter((select) => select.value);
    if (ripeness.value === "ripest") chosen.push(ripeness);
    return chosen.map((select) => select.selectedOptions[0].text).join(", ");
  }

  #item(run) {
    const key = JSON.stringify(run.tree_ids[0]);
    const facts = [counted(run.trees, "tree"), run.variety, `${number(run.fruit)} fruit`, `${percent(run.ripe_share)} ripe`, run.status === "nearly" && "nearly ready"];
    const mark = ({ target }) => put("picked", { trees: run.tree_ids, picked: target.checked })
      .catch((error) => { target.checked = run.picked; document.dispatchEvent(new CustomEvent("trouble", { detail: error })); });
    const where = run.where[0].toUpperCase() + run.where.slice(1);
    return el("li", { class: `item ${run.picked ? "picked" : ""}` },
      el("button", { class: "link", "data-key": key, click: () => this.#onRun(run) },
        where, el("small", {}, facts.filter(Boolean).join(" · "))),
      el("label", {},
        el("input", { type: "checkbox", checked: run.picked, "data-key": `${key} mark`, "aria-label": `${where} picked`, change: mark }), "Picked"));
  }

  // Lines and not the screen's map, so that it prints sharply in black and white.
  #forPaper() {
    if (!this.#list?.rows.length) return;
    this.#draw(Infinity);
    const { rows, runs } = this.#list;
    const [lon0, lat0] = rows[0].ends[0];
    const flat = ([lon, lat]) => [(((lon - lon0 + 540) % 360) - 180) * Math.cos((lat0 * Math.PI) / 180), lat0 - lat];
    const corners = rows.flatMap((row) => row.ends.map(flat));
    const [[left, right], [top, bottom]] = [0, 1].map((axis) => [Math.min, Math.max].map((end) => end(...corners.map((corner) => corner[axis]))));
    const scale = Math.min((SHEET.width - 2 * SHEET.margin) / (right - left), (SHEET.height - 2 * SHEET.margin) / (bottom - top), 4e6);
    const at = (place) => flat(place).map((value, axis) => (axis ? SHEET.height / 2 + (value - (top + bottom) / 2) * scale : SHEET.width / 2 + (value - (left + right) / 2) * scale));
    const line = (ends, stroke, width) => svg("polyline", { points: ends.map(at).join(" "), stroke, "stroke-width": width, "stroke-linecap": "round" });
    const every = Math.ceil(rows.length / 40);
    const names = rows.filter((_, n) => n % every === 0).map(({ block, row, ends }) => {
      const [[x, y], [farX, farY]] = ends.map(at), length = Math.hypot(x - farX, y - farY) || 1;
      return svg("text", { x: x + (20 * (x - farX)) / length, y: y + 4 + (14 * (y - farY)) / length, "font-size": 11, "text-anchor": "middle" }, [block, row].filter(Boolean).join(" "));
    });
    fill(byId("sheet-map"), svg("svg", { viewBox: `0 0 ${SHEET.width} ${SHEET.height}` },
      rows.map((row) => line(row.ends, "#999", 1)),
      runs.filter((run) => run.ends[0] && !run.picked).map((run) => line(run.ends, looks[run.status].fill, every > 1 ? 2 : 7)),
      names,
      svg("text", { x: 8, y: 16, "font-size": 11 }, "North is up. Thick lines are to be picked. Names stand at each row's first tree.")));
  }
}
