import { byId } from "./dom.js";

function address(path, parameters) {
  const all = { orchard: byId("orchard").value, survey: byId("survey").value, ...parameters };
  return `/api/${path}?${new URLSearchParams(Object.entries(all).filter(([, value]) => value))}`;
}

async function answer(request) {
  const response = await request;
  if (response.status === 404 || response.status === 204) return null;
  if (!response.ok) throw new Error((await response.json()).detail);
  return response.json();
}

export const get = (path, parameters) => answer(fetch(address(path, parameters)));

export const put = (path, body) =>
  answer(fetch(address(path), {
    method: "PUT",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(body),
  }));

// However often it is asked for, one run at a time, and always one after the last asking.
export function oneAtATime(work) {
  let running = false, again = false;
  return async function run() {
    again = running;
    if (running) return;
    running = true;
    try {
      await work();
    } catch (error) {
      document.dispatchEvent(new CustomEvent("trouble", { detail: error }));
    }
    running = false;
    if (again) run();
  };
}

export function listen(onChange, onLost) {
  const events = new EventSource("/api/events?trees=false");
  events.addEventListener("change", onChange);
  events.onerror = () => {
    // A browser gives up for good after an error page, so reconnecting is not left to it.
    events.close();
    onLost();
    setTimeout(() => listen(onChange, onLost), 1000);
  };
}
