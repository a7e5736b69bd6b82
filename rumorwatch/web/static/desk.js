// Keeps the page's live regions current, and sends its forms to the API.

const REFRESH_MS = 2000;
const MAX_REFRESH_MS = 5000;
// After this long a page says that it has no answer, though it goes on waiting for one.
const PATIENCE_MS = 8000;
const TIMEOUT_MS = 30000;
const NO_ANSWER = "The desk does not answer.";
const byId = (id) => document.getElementById(id);
// Each region as the server last drew it.
const drawn = new Map([...document.querySelectorAll("[data-live]")].map((r) => [r.id, r.innerHTML]));
let isPressing = false;
let newestRequest = 0;
let toastTimer;

// What a reader is in the middle of is not redrawn under them.
function isInUse(region) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(region, true);
  // A verdict must be for the threads and the history that were there when it was begun.
  const fields = [...(region.closest("form") ?? region).querySelectorAll("input, select, textarea")];
  return isSelected || region.querySelector("details[open]") || fields.some(isChanged);
}

function isChanged(field) {
  if (field.type === "checkbox" || field.type === "radio") return field.checked !== field.defaultChecked;
  if (field.type === "select-one") return field.selectedIndex > 0;
  return field.type === "textarea" && field.value !== field.defaultValue;
}

function redraw(region, fresh) {
  const changed = [...region.querySelectorAll(":is(input, select, textarea)[id]")].filter(isChanged);
  drawn.set(fresh.id, fresh.innerHTML);
  region.replaceChildren(...fresh.childNodes);
  for (const { id, checked, value } of changed) Object.assign(byId(id) ?? {}, { checked, value });
}

function showTrouble(trouble) {
  byId("offline").hidden = false;
  byId("offline").textContent = `⚠ This page has stopped updating. ${trouble}`;
  if (!byId("state")) return;
  byId("state").textContent = "⚠ The state of the pipeline is not known";
  drawn.delete("state");
}

const fetchPage = () => fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT_MS) });

async function refresh({ evenInUse = false, onlyWarnings = false } = {}) {
  const request = ++newestRequest;
  const impatience = setTimeout(() => request === newestRequest && showTrouble(NO_ANSWER), PATIENCE_MS);
  let page, trouble;
  try {
    const response = await fetchPage();
    page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!response.ok) trouble = page.querySelector("main .text")?.textContent ?? "Reload it.";
  } catch {
    trouble = NO_ANSWER;
  }
  clearTimeout(impatience);
  if (request !== newestRequest) return;
  if (trouble) return showTrouble(trouble);
  byId("offline").hidden = true;
  // Warnings are kept current even with Live off, or under a selection.
  for (const fresh of page.querySelectorAll("[data-live=always]")) {
    if (drawn.get(fresh.id) !== fresh.innerHTML) redraw(byId(fresh.id), fresh);
  }
  if (onlyWarnings) return;
  const focused = document.activeElement.closest("details")?.firstElementChild ?? document.activeElement;
  let isHeld = false;
  for (const fresh of page.querySelectorAll("[data-live='']")) {
    const region = byId(fresh.id);
    const isStale = drawn.get(fresh.id) !== fresh.innerHTML;
    if (evenInUse || (isStale && !isPressing && !isInUse(region))) redraw(region, fresh);
    else isHeld ||= isStale;
  }
  byId("held").hidden = !isHeld;
  document.title = page.title;
  byId("verdict-form")?.toggleAttribute("hidden", page.getElementById("verdict-form").hidden);
  if (!focused.isConnected) byId(focused.id)?.focus({ preventScroll: true });
}

async function keepRefreshing() {
  const started = performance.now();
  if (!document.hidden && !isPressing) await refresh({ onlyWarnings: !byId("live").checked });
  // A page that is slow to draw is asked for less often.
  const pause = Math.max(REFRESH_MS, 5 * (performance.now() - started));
  setTimeout(keepRefreshing, Math.min(pause, MAX_REFRESH_MS));
}

// For a page that stands in for another, during an outage or until its reader has signed in.
async function reloadOnceAnswered(status) {
  const response = await fetchPage().catch(() => null);
  // A gateway's error says only that the desk is still away.
  if (response && response.status !== status && response.status < 500) return location.reload();
  setTimeout(reloadOnceAnswered, REFRESH_MS, status);
}

function say(message, isError = false) {
  const toast = byId("toast");
  toast.textContent = (isError ? "⚠ " : "") + message;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.textContent = ""), isError ? 15000 : 6000);
}

function bodyOf(form, submitter) {
  const body = {};
  for (const list of form.querySelectorAll("[name$='[]']")) body[list.name.slice(0, -2)] = [];
  for (const [name, value] of new FormData(form, submitter)) {
    if (name.endsWith("[]")) body[name.slice(0, -2)].push(value);
    else body[name] = value || null;
  }
  const unticked = [...form.querySelectorAll("[data-excludes]:not(:checked)")];
  if (unticked.length) body.excluded = unticked.map((box) => box.value);
  if (body.analyst === null) body.analyst = localStorage.analyst ?? prompt("Your name, for the record") ?? "";
  return body;
}

function recallName() {
  const field = document.querySelector("input[name=analyst][required]");
  if (field) field.value ||= localStorage.analyst ?? "";
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.api) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  if (form.dataset.busy) say(form.dataset.busy);
  try {
    const body = bodyOf(form, event.submitter);
    const response = await fetch(`/api/${form.dataset.api}`, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify(body),
    });
    const answer = await response.json();
    if (response.status === 409) await refresh({ evenInUse: true });
    if (!response.ok) return say(answer.detail, true);
    if (["session", "sign-out"].includes(form.dataset.api)) return location.reload();
    if (body.analyst) localStorage.analyst = body.analyst;
    say(answer.message);
    form.reset();
    recallName();
    await refresh({ evenInUse: true });
  } catch {
    say("The desk did not answer, so this may not have been saved.", true);
  } finally {
    form.ariaBusy = null;
  }
});

// The address says which moment is shown, so that it can be passed on.
document.addEventListener("change", ({ target }) => {
  if (target.id !== "moment") return;
  const address = new URL(location);
  address.searchParams.set("at", byId("points").children[target.value].value);
  if (target.value === target.max) address.searchParams.delete("at");
  history.replaceState(null, "", address);
  refresh();
});

function closeMenus(except) {
  for (const menu of document.querySelectorAll("details[open]")) menu.open = menu === except;
}

document.addEventListener("click", ({ target }) => closeMenus(target.closest("details")));
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeMenus());
document.addEventListener("pointerdown", () => (isPressing = true), true);
for (const type of ["pointerup", "pointercancel", "pointerleave", "contextmenu"]) {
  document.documentElement.addEventListener(type, () => (isPressing = false), type !== "pointerleave");
}

recallName();
if (byId("live")) setTimeout(keepRefreshing, REFRESH_MS);
const standIn = document.querySelector("[data-retry]");
if (standIn) setTimeout(reloadOnceAnswered, REFRESH_MS, Number(standIn.dataset.retry));
