import { get, listen, oneAtATime } from "./api.js";
import { byId, fill, setOptions } from "./dom.js";
import { headline, subline } from "./headline.js";
import { OrchardMap } from "./map.js";
import { flightsPanel, foundPanel, photoPanel, treePanel } from "./panels.js";
import { PickList } from "./picklist.js";

const tabs = [...document.querySelectorAll("nav button")];
let tab = "pick", detail = null, opener = null, latest = null;

const onTree = (tree_id) => open(() => get("tree", { tree_id }), treePanel);
const onPhoto = (id) => open(() => get(`photos/${encodeURIComponent(id)}`), photoPanel);
const map = new OrchardMap({ onTree, onPhoto });
const pickList = new PickList((run) => run.first_tree != null && (run.trees === 1 ? onTree(run.first_tree) : map.highlight(run.ends)));

function showPanel(name) {
  for (const panel of document.querySelectorAll("aside > section")) panel.hidden = panel.id !== name;
  for (const button of tabs) button.setAttribute("aria-pressed", button.dataset.panel === name);
}

async function open(load, panel) {
  const found = await load();
  if (!found) return false;
  if (!detail) opener = document.activeElement;
  detail = { load, panel };
  drawDetail(found);
  showPanel("detail");
  byId("detail").focus();
  map.highlight([[found.lon, found.lat]]);
  return true;
}

const drawDetail = (found) => fill(byId("detail"), detail.panel(found, { close, onPhoto }));

function close() {
  detail = null;
  showPanel(tab);
  map.highlight([]);
  opener?.focus();
}

function setConnection(text, kind = "") {
  Object.assign(byId("connection"), { textContent: text, className: `pill ${kind}` });
}

// The advice reads every tree, so it is asked for only while it is in view.
const refreshFlights = oneAtATime(async () => {
  if (tab !== "live" || !latest) return;
  const report = await get("advice");
  fill(byId("live"), flightsPanel(latest, report));
});

const refresh = oneAtATime(async () => {
  let summary = await get("summary");
  if (!summary && byId("orchard").value) {
    for (const id of ["orchard", "survey"]) setOptions(byId(id), []);
    summary = await get("summary");
  }
  byId("empty").hidden = !!summary;
  document.querySelector("main").hidden = !summary;
  setConnection(summary?.stream.streaming ? "● Live" : "", "live");
  fill(byId("headline"), summary ? headline(summary) : "This atlas has no photos yet.");
  byId("subline").textContent = summary ? subline(summary) : "";
  if (!summary) return;
  setOptions(byId("orchard"), summary.orchards.map((name) => [name, name]));
  setOptions(byId("survey"), [["", "As last seen"], ...summary.surveys.toReversed().map((name) => [name, `Survey ${name}`])]);
  byId("orchard").hidden = summary.orchards.length < 2;
  byId("survey").hidden = !summary.surveys.length;
  latest = summary;
  refreshFlights();
  await map.show(summary);
  // The list is costly on a large orchard, so the map goes first.
  Promise.race([map.firstDrawn, new Promise((resolve) => setTimeout(resolve, 2000))]).then(() => pickList.show(summary));
  const shown = detail, found = await shown?.load();
  if (found && shown === detail) drawDetail(found);
});

for (const button of tabs) {
  button.addEventListener("click", () => {
    [tab, opener] = [button.dataset.panel, button];
    close();
    refreshFlights();
  });
}
byId("survey").addEventListener("change", refresh);
byId("orchard").addEventListener("change", () => {
  byId("survey").value = "";
  close();
  refresh();
});
byId("search").addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = event.target.elements.text.value.trim();
  if (!(await onTree(text))) fill(byId("found"), foundPanel(text, (await get("photos", { label: text })) ?? [], onPhoto));
});
addEventListener("keydown", ({ key }) => key === "Escape" && detail && close());
document.addEventListener("trouble", ({ detail: error }) => {
  console.error(error);
  setConnection("Could not update", "lost");
});
listen(refresh, () => setConnection("Reconnecting…", "lost"));
// Ages go on even when nothing changes.
setInterval(refresh, 60_000);
