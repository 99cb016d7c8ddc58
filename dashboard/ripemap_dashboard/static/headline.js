// The one sentence at the top, and the line under it.
import { age, counted, el, number } from "./dom.js";

const list = new Intl.ListFormat("en-GB");

export function headline({ map, photos, receipt }) {
  if (!receipt.stored && receipt.rejected) return [`No photo could be used; Flights lists ${number(receipt.rejected)} rejected, and why.`];
  if (!map) return [`${counted(photos, "photo")} stored, but no orchard map yet.`];
  const { ready, unclear, picked, not_seen } = map.statuses;
  if (not_seen === map.trees) return [`None of the ${counted(map.trees, "tree")} has been seen yet.`];
  if (unclear + not_seen === map.trees) return ["It is not yet clear which trees are ready."];
  if (!ready) return [picked ? "No tree that looks ready is left to pick." : "No tree looks ready yet."];
  const blocks = map.blocks.filter((block) => block.ready && block.block).sort((a, b) => b.ready - a.ready);
  const places = blocks.slice(0, 3).map((block) => `${number(block.ready)} in block ${block.block}`);
  if (blocks.length > 3) places.push(`the rest in ${counted(blocks.length - 3, "other block")}`);
  const where = blocks[0]?.ready === ready ? `, in block ${blocks[0].block}` : blocks.length ? `: ${list.format(places)}` : "";
  return [el("strong", {}, `${counted(ready, "tree")} look${ready === 1 ? "s" : ""} ready`), `${where}.`];
}

export function subline({ map, flights, season_notice }) {
  if (!map) return "Give one with “ripemap align --orchard MAP”, or find the rows with “ripemap rows”.";
  const { unclear, picked, not_seen } = map.statuses;
  return [
    season_notice,
    map.ready_in_doubt && `About ${number(map.ready_in_doubt)} more look ready where the exact trees are in doubt.`,
    flights.length && `Of ${counted(map.trees, "tree")}, by the colour of their fruit; last flown ${age(flights[0].taken_at)}.`,
    map.compared && `Since the survey before, ${number(map.newly_ready)} turned ready and ${number(map.changed - map.newly_ready)} changed otherwise.`,
    picked && `${number(picked)} picked.`,
    unclear && `${number(unclear)} unclear.`,
    not_seen && `${number(not_seen)} not seen.`,
  ].filter(Boolean).join(" ");
}
