// The panels for one tree, one photo, the flights, and what a search found.
import { age, counted, el, figures, fileName, looks, number, percent, svg, swatch } from "./dom.js";

const previewOf = (photo) => `/api/photos/${encodeURIComponent(photo.photo_id)}/preview`;
const title = (text, close) => el("div", { class: "title" }, el("h2", {}, text), el("button", { click: close, "data-key": "close" }, "Close"));
const statusOf = (status) => [swatch(looks[status]), ` ${looks[status].label}`];

// A figure's 90% interval in words. Figures that an earlier release counted have none.
function likely(entry, name, format) {
  const [value, low, high] = ["", "_low", "_high"].map((end) => format(entry[name + end]));
  return value == null || low == null || low === high ? null : `likely ${low} to ${high}`;
}

function historyTable(history) {
  const detail = (text) => text && el("small", {}, ` ${text}`);
  const figure = (entry, name, format) => [format(entry[name]) ?? "–", detail(likely(entry, name, format))];
  const cells = (entry) => [
    [entry.survey, el("div", {}, " ", statusOf(entry.status))],
    [...figure(entry, "fruit", number), entry.fallen != null && detail(`${number(entry.fallen)} fallen`)],
    figure(entry, "ripe_share", percent),
  ];
  return el("table", { class: "history" },
    el("tr", {}, ["Survey", "Fruit", "Ripe"].map((name) => el("th", {}, name))),
    history.toReversed().map((entry) => el("tr", {}, cells(entry).map((cell) => el("td", {}, cell)))));
}

function crop(photo, ripeAt) {
  const span = (axis, whole) => {
    const values = photo.fruit.map((fruit) => fruit[axis]), margin = 4 * (photo.fruit[0]?.r ?? 0);
    return values.length ? [Math.min(...values) - margin, Math.max(...values) - Math.min(...values) + 2 * margin] : [0, whole];
  };
  const [[x, width], [y, height]] = [span("x", photo.width), span("y", photo.height)];
  const ring = (fruit) => {
    const ripe = ripeAt == null || fruit.ripeness >= ripeAt;
    return svg("circle", { cx: fruit.x, cy: fruit.y, r: 1.4 * fruit.r, stroke: ripe ? "#fff" : "#ffe14d", "stroke-dasharray": ripe ? null : "2 2" });
  };
  return svg("svg", { viewBox: `${x} ${y} ${width} ${height}`, role: "img", "aria-label": `${photo.fruit.length} fruit marked` },
    photo.has_preview ? svg("image", { href: previewOf(photo), width: photo.width, height: photo.height, preserveAspectRatio: "none" }) : null,
    photo.fruit.map(ring));
}

export function treePanel(tree, { close, onPhoto }) {
  const now = tree.history.find((entry) => entry.survey === tree.survey) ?? { status: "not_seen" };
  const place = [tree.block && `Block ${tree.block}`, `row ${tree.row}`, `tree ${tree.position}`, tree.variety];
  return [
    title(`Tree ${tree.tree_id}`, close),
    el("div", { class: "soft" }, place.filter(Boolean).join(" · ")),
    el("p", {}, el("b", {}, statusOf(now.status)), now.views ? `, seen ${age(now.seen_at)}` : ""),
    now.note && el("p", { class: "notice" }, `${now.note[0].toUpperCase()}${now.note.slice(1)}.`, tree.advice && ` ${tree.advice}`),
    figures([[number(now.fruit), "fruit seen", likely(now, "fruit", number)], [percent(now.ripe_share), "ripe", likely(now, "ripe_share", percent)]]),
    figures([...(now.fallen == null ? [] : [[number(now.fallen), "fallen"]]), [number(now.views), "photos"], [percent(now.confidence), "sure"]]),
    now.fruit_low != null && el("small", {}, "A likely range is meant to hold 9 times in 10. Fruit that no photo could show is left out, and so is fallen fruit."),
    tree.photos.length > 0 && [
      el("h3", {}, "Evidence"),
      el("div", { class: "crops" }, tree.photos.map((photo) =>
        el("button", { click: () => onPhoto(photo.photo_id), "data-key": photo.photo_id }, crop(photo, tree.ripe_at), `${fileName(photo.name)} · ${photo.fruit.length} fruit`))),
      tree.ripe_at != null && el("small", {}, "A solid ring looks ripe; a dashed one does not yet."),
    ],
    tree.history.length > 0 && [el("h3", {}, "History"), historyTable(tree.history)],
  ];
}

export const photoPanel = (photo, { close }) => [
  title(fileName(photo.name), close),
  el("div", { class: "soft" }, [photo.drone, `taken ${age(photo.taken_at)}`, photo.height_m != null && `${number(photo.height_m)} m up`].filter(Boolean).join(" · ")),
  photo.flaw && el("p", { class: "notice" }, `Not counted: ${photo.flaw}.`),
  photo.has_preview ? el("img", { class: "preview", src: previewOf(photo), alt: "The photo" }) : null,
  el("h3", {}, photo.labels.length ? "Top labels" : "No labels"),
  el("ul", {}, photo.labels.map(({ label, score }) =>
    el("li", { class: "item" }, el("span", {}, label), el("meter", { value: score, "aria-hidden": "true" }), percent(score)))),
];

export function flightsPanel({ receipt, stream, flights, rejects }, report) {
  const row = (name, detail) => el("li", { class: "item" }, el("span", {}, name, el("small", {}, detail)));
  // Rounded down, so that only a whole map is 100%.
  const covered = report?.trees ? `${Math.floor((100 * report.trees_counted) / report.trees)}%` : null;
  return [
    figures([[stream.delay_s == null ? null : `${stream.delay_s.toFixed(1)} s`, "delay"], [number(stream.waiting), "waiting"], [covered, "covered"]]),
    covered && el("p", { class: "soft" }, `Survey ${report.survey} counted ${number(report.trees_counted)} of ${counted(report.trees, "tree")}.`),
    (report?.advice ?? []).map((line) => el("p", { class: "notice" }, line)),
    el("h3", {}, "Flights"),
    el("ul", {}, flights.map((flight) => row(flight.drone, `Last photo ${age(flight.taken_at)}`))),
    el("h3", {}, "Receipt"),
    figures(Object.entries(receipt).map(([name, count]) => [number(count), name])),
    rejects.length > 0 && [el("h3", {}, "Rejected photos"), el("ul", {}, rejects.map((reject) => row(reject.name, reject.reason)))],
  ];
}

export const foundPanel = (text, photos, onPhoto) => [
  el("p", { class: "soft" }, photos.length ? `${counted(photos.length, "photo")} found.` : `No tree or label matches “${text}”.`),
  el("ul", {}, photos.map((photo) => el("li", { class: "item" },
    el("button", { class: "link", click: () => onPhoto(photo.photo_id) }, photo.label, el("small", {}, fileName(photo.name))), percent(photo.score)))),
];
