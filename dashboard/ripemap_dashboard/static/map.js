import { get, oneAtATime } from "./api.js";
import { legend, paint } from "./colours.js";
import { byId, el, fill, settings } from "./dom.js";

const PADDING = { top: 80, bottom: 60, left: 50, right: 50 };
const MOST_BLOCK_LABELS = 60;
const feature = (type, coordinates, properties = {}) => ({ type: "Feature", geometry: { type, coordinates }, properties });
const collection = (features) => ({ type: "FeatureCollection", features });
// About half of a metre, but never too small to see or tap.
const radius = (size) => ["interpolate", ["exponential", 2], ["zoom"], 18, ["*", 2.5, size], 19.5, ["*", 4.5, size], 22, ["*", 26, size]];

function style() {
  const sources = Object.fromEntries(["areas", "rows", "trees", "photos", "tracks", "chosen"].map((name) => [name, { type: "geojson", data: collection([]), maxzoom: 20, buffer: 32 }]));
  const layers = [
    { id: "ground", type: "background", paint: { "background-color": "#eef0e4" } },
    { id: "rows", type: "line", source: "rows", layout: { "line-cap": "round" }, paint: { "line-color": "#d9e2c4", "line-width": radius(3), "line-opacity": settings.basemap ? 0 : 1 } },
    { id: "areas", type: "fill", source: "areas" },
    { id: "photos", type: "fill", source: "photos", paint: { "fill-color": "#1c62c9", "fill-opacity": 0.008 } },
    { id: "photo-edges", type: "line", source: "photos", paint: { "line-color": "#1c62c9", "line-opacity": 0.16 } },
    { id: "tracks", type: "line", source: "tracks", paint: { "line-color": "#1c62c9", "line-opacity": 0.5, "line-width": 1.5, "line-dasharray": [2, 2] } },
    { id: "chosen", type: "line", source: "chosen", layout: { "line-cap": "round" }, paint: { "line-color": "#1c62c9", "line-opacity": 0.45, "line-width": radius(3.4) } },
    { id: "trees", type: "circle", source: "trees", paint: { "circle-stroke-width": ["step", ["zoom"], 0.6, 19.5, 1.4] } },
  ];
  if (settings.basemap) {
    sources.base = { type: "raster", tiles: [settings.basemap], tileSize: 256, maxzoom: 19 };
    layers.splice(1, 0, { id: "base", type: "raster", source: "base" });
  }
  return { version: 8, sources, layers };
}

function treeFeatures(trees) {
  const columns = ["status", "changed", "fruit", "ripe_share", "confidence", "tree_id"];
  return trees.lon.map((lon, n) => {
    const lat = trees.lat[n];
    const properties = Object.fromEntries(columns.map((name) => [name, trees[name]?.[n] ?? null]));
    if (!trees.patch) return feature("Point", [lon, lat], properties);
    const corners = [[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]];
    return feature("Polygon", [corners.map(([x, y]) => [lon + (x * trees.patch[0]) / 2, lat + (y * trees.patch[1]) / 2])], properties);
  });
}

export class OrchardMap {
  #map; #loaded; #summary; #cells = []; #labels = {}; #fitted; #painted; #sent;

  constructor({ onTree, onPhoto }) {
    const map = (this.#map = new maplibregl.Map({
      container: "map", style: style(), maxZoom: 23, maxPitch: 0, fadeDuration: 0, attributionControl: false,
      cooperativeGestures: matchMedia("(max-width: 760px)").matches,
    }));
    map.addControl(new maplibregl.NavigationControl());
    if (innerWidth > 760) map.addControl(new maplibregl.ScaleControl(), "bottom-right");
    this.#loaded = new Promise((resolve) => map.once("style.load", resolve));
    map.on("moveend", this.redraw);
    this.firstDrawn = new Promise((resolve) => map.on("idle", () => {
      byId("map").dataset.drawn = this.#sent ?? "";
      if (this.#sent != null) resolve();
    }));
    map.on("mouseenter", "trees", () => (map.getCanvas().style.cursor = "pointer"));
    map.on("mouseleave", "trees", () => (map.getCanvas().style.cursor = ""));
    map.on("click", ({ point }) => this.#choose(point, onTree, onPhoto));
    // Arrow keys pan, and Enter opens what is in the middle.
    map.getCanvas().addEventListener("keydown", ({ key }) => key === "Enter" && this.#choose(map.project(map.getCenter()), onTree, onPhoto, 60));
    byId("colour").addEventListener("change", () => this.#repaint());
    byId("footprints").addEventListener("change", this.redraw);
  }

  #choose(point, onTree, onPhoto, reach = 12) {
    const box = [[point.x - reach, point.y - reach], [point.x + reach, point.y + reach]];
    const away = ({ geometry }) => this.#map.project(geometry.type === "Point" ? geometry.coordinates : geometry.coordinates[0][0]).dist(point);
    const nearest = (layer) => this.#map.queryRenderedFeatures(box, { layers: [layer] }).sort((a, b) => away(a) - away(b))[0];
    const [tree, photo] = [nearest("trees"), nearest("photos")];
    if (tree) onTree(tree.properties.tree_id);
    else if (photo) onPhoto(photo.properties.photo_id);
    else if (nearest("areas")) this.#map.easeTo({ center: this.#map.unproject(point), zoom: this.#map.getZoom() + 2 });
  }

  async show(summary) {
    await this.#loaded;
    // Flights come into view when a stream starts and go when it ends; in between, the choice is the user's.
    if (summary.stream.streaming !== (this.#summary?.stream.streaming ?? false)) byId("footprints").checked = summary.stream.streaming;
    this.#summary = summary;
    const places = summary.flights.flatMap((flight) => flight.track);
    const bounds = summary.map?.bounds ?? places.reduce((all, place) => all.extend(place), new maplibregl.LngLatBounds());
    if (this.#fitted !== `${summary.orchard} ${!!summary.map}` && (summary.map || places.length)) {
      this.#fitted = `${summary.orchard} ${!!summary.map}`;
      this.#map.resize().fitBounds(bounds, { padding: PADDING, animate: false, maxZoom: summary.map ? 21 : 18.5 });
      if (!summary.map && byId("colour").value === "status") byId("colour").value = "fruit";
    }
    this.#repaint();
    this.redraw();
  }

  redraw = oneAtATime(async () => {
    if (!this.#summary) return;
    const [[west, south], [east, north]] = this.#map.getBounds().toArray();
    const margin = (north - south) / 5, wrap = (lon) => ((((lon + 180) % 360) + 360) % 360) - 180;
    const across = east - west > 180 ? [-180, 180] : [wrap(west - margin), wrap(east + margin)];
    const bbox = [across[0], Math.max(south - margin, -90), across[1], Math.min(north + margin, 90)].join();
    const flights = byId("footprints").checked || !this.#summary.map;
    const view = await get("view", { bbox, footprints: flights });
    if (!view) return;
    this.#drawFlights(flights ? this.#summary.flights : []);
    this.#drawRows(view.trees?.rows ?? []);
    const trees = view.trees ? treeFeatures(view.trees) : [];
    this.#cells = view.cells;
    const cells = view.cells.map(({ ring, ...values }) => feature("Polygon", [ring], { ...values, confidence: null, status: 4 }));
    this.#map.getSource("trees").setData(collection(view.trees?.patch ? [] : trees));
    this.#map.getSource("areas").setData(collection(view.trees?.patch ? trees : cells));
    this.#map.getSource("photos").setData(collection(view.photos.map(({ ring, photo_id }) => feature("Polygon", [ring], { photo_id }))));
    this.#sent = trees.length + cells.length;
    this.#repaint();
  });

  #drawFlights(flights) {
    this.#map.getSource("tracks").setData(collection(flights.map(({ track }) => feature("LineString", track))));
    const drones = new Map(flights.toReversed().map(({ drone, track }) => [drone, track.at(-1)]));
    this.#label("drone", [...drones].map(([name, place]) => [name.slice(-24), place]), [0, -12]);
  }

  // Close in, rows are named; further out, blocks are.
  #drawRows(rows) {
    this.#map.getSource("rows").setData(collection(rows.map(({ ends }) => feature("LineString", ends))));
    this.#label("row", rows.map(({ block, row, ends }) => [block ? `${block} · ${row}` : `Row ${row}`, this.#beyond(...ends)]));
    const blocks = rows.length ? [] : (this.#summary.map?.blocks ?? []).filter(({ block }) => block);
    this.#label("block", blocks.length > MOST_BLOCK_LABELS ? [] : blocks.map(({ block, lon, lat }) => [block, [lon, lat]]));
  }

  #beyond(first, last) {
    const [from, to] = [first, last].map((place) => this.#map.project(place));
    return this.#map.unproject(from.add(from.sub(to).mult(36 / (from.dist(to) || 1))));
  }

  #label(kind, labels, offset) {
    this.#labels[kind]?.forEach((marker) => marker.remove());
    this.#labels[kind] = labels.map(([text, place]) =>
      new maplibregl.Marker({ element: el("span", { class: `place ${kind}` }, text), offset }).setLngLat(place).addTo(this.#map));
  }

  #repaint() {
    const mode = byId("colour").value;
    const most = this.#summary?.map?.most_fruit ?? Math.max(1, ...this.#cells.map((cell) => cell.fruit ?? 0));
    fill(byId("legend"), legend(mode, most, this.#summary?.map?.statuses));
    if (this.#painted === `${mode} ${most}`) return;
    this.#painted = `${mode} ${most}`;
    const [colour, edge, size] = paint(mode, most);
    const paints = { "circle-color": colour, "circle-stroke-color": edge, "circle-radius": radius(size) };
    for (const [name, value] of Object.entries(paints)) this.#map.setPaintProperty("trees", name, value);
    this.#map.setPaintProperty("areas", "fill-color", colour);
    this.#map.setPaintProperty("areas", "fill-opacity", 0.9);
  }

  highlight(places) {
    const [first, last = first] = places;
    this.#map.getSource("chosen").setData(collection(first ? [feature("LineString", [first, [last[0] + 2e-7, last[1]]])] : []));
    if (first && (this.#map.getZoom() < 18.5 || !places.every((place) => this.#map.getBounds().contains(place)))) {
      this.#map.fitBounds(new maplibregl.LngLatBounds(first, first).extend(last), { padding: PADDING, maxZoom: 20.5, duration: 400 });
    }
  }
}
