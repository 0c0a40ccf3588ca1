// Starts the page, switches between its tabs, and follows the server's generations.
import { call, follow } from "./api.js";
import { startBatch } from "./batch.js";
import { startCases } from "./cases.js";
import { $, notify, reporting } from "./dom.js";
import { showEstimate, showGenerations, showModel, showStatus } from "./model.js";
import { startReading } from "./reading.js";

const TABS = ["read", "cases", "model"];
const POLL_MILLISECONDS = 2000;

const models = new Map();
let model = null; // The current generation's.
let lastStatus = null;

async function modelOf(generation) {
  if (!models.has(generation))
    models.set(generation, await call("GET", `model?generation=${generation}`));
  return models.get(generation);
}

/** A notice, which every tab shows, when a retraining has ended or the generation has changed. */
function announce(before, { news, generation }) {
  if (news !== before.news) notify("news", "caution", news);
  else if (generation !== before.generation)
    notify("news", "caution", `Generation ${generation} is current again, after a rollback.`);
}

const refresh = reporting("problem", async () => {
  const status = await call("GET", "status");
  if (model?.generation !== status.generation) {
    model = await modelOf(status.generation);
    follow(model.study);
    showModel(model);
    if (!$("risk")) showEstimate(model); // A prediction on show keeps its own generation's.
  }
  showStatus(model, status);
  const hasChanged = JSON.stringify(status) !== JSON.stringify(lastStatus);
  if (lastStatus) announce(lastStatus, status);
  lastStatus = status;
  if (hasChanged && !$("tab-model").hidden) await showGenerations();
});

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, POLL_MILLISECONDS);
}

async function start() {
  await refresh();
  if (!model) return setTimeout(start, POLL_MILLISECONDS);
  startReading(() => model, modelOf, refresh);
  if (!model.image) startBatch(model);
  const onEntering = { cases: startCases(model, refresh), model: showGenerations };
  window.onhashchange = () => {
    const chosen = TABS.find((tab) => location.hash === `#${tab}`) ?? "read";
    for (const tab of TABS) {
      $(`tab-${tab}`).hidden = tab !== chosen;
      document.querySelector(`nav [href="#${tab}"]`).ariaCurrent = tab === chosen ? "page" : null;
    }
    onEntering[chosen]?.();
  };
  window.onhashchange();
  setTimeout(poll, POLL_MILLISECONDS);
}

start();
