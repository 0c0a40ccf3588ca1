// What the page says of the model: its estimate, its generations, and the next retraining.
import { call } from "./api.js";
import { $, element, fill, hint, reporting, table } from "./dom.js";
import { counted, interval, when } from "./wording.js";

const STATES = {
  training: "training",
  accepted: "earlier",
  rejected: "did not take over",
  failed: "failed",
};

export function showEstimate({ estimate, metrics, generation, patients, cautions }) {
  const figures = Object.entries(metrics).map(([key, title]) => `${title}: ${interval(estimate[key])}`);
  fill(
    $("estimate"),
    `Generation ${generation}, on ${counted(patients, "held-out patient")}, with 95% intervals. `,
    `${figures.slice(0, 3).join("; ")}. `,
    element("strong", {}, cautions.join(" ")),
  );
}

export function showModel(model) {
  const { estimate, metrics, generation, patients, cautions } = model;
  $("dataset").textContent = model.dataset;
  $("generations").hidden = document.querySelector('nav [href="#cases"]').hidden = Boolean(model.no_cases);
  $("result-title").textContent = `Prediction of ${model.outcome_name}`;
  fill(
    $("about"),
    element("h2", {}, `Generation ${generation}, the current model`),
    element("p", {}, `It is ${model.description}.`),
    element(
      "div",
      { className: "scroll" },
      table(Object.values(metrics), [Object.keys(metrics).map((name) => interval(estimate[name]))]),
    ),
    hint(
      `Estimated on ${counted(patients, "patient")}, with 95% intervals. The figures say nothing about ` +
        "other kinds of patient, or a place where the outcome is more or less common.",
    ),
    ...cautions.map((text) => element("p", {}, element("strong", {}, text))),
  );
}

export const showGenerations = reporting("generations-problem", async () => {
  const rows = (await call("GET", "generations"))
    .reverse()
    .map((each) => [
      each.number,
      element(
        "span",
        { className: `tag ${each.current ? "current" : ""}` },
        each.current ? "current" : STATES[each.state],
      ),
      when(each.started),
      each.patients,
      interval(each.estimate?.roc_auc),
      each.patients_since,
      interval(each.since?.roc_auc),
      element(
        "div",
        { className: "reason" },
        each.verdict && `Against generation ${each.rival}. ${each.verdict.reason}`,
      ),
    ]);
  const headings = [
    "Generation",
    "State",
    "Started",
    "Patients",
    "AUC",
    "Later patients",
    "AUC on those",
    "Why",
  ];
  fill($("generation-rows"), table(headings, rows));
});

export function showStatus(model, { generation, generations, retraining, newly_confirmed, every }) {
  let plan = `Retraining starts at ${counted(every, "newly confirmed patient")}: ${newly_confirmed} so far.`;
  if (retraining) plan = `Generation ${generations} is being trained.`;
  if (every === null) plan = "This model is frozen: saved cases do not retrain it.";
  if (model.no_cases) plan = model.no_cases;
  if (model.fine_tuned)
    plan = "A fine-tuned network is not retrained here: run automed finetune on all images.";
  const text = `Generation ${generation} is current. ${plan}`;
  if ($("status").textContent !== text) $("status").textContent = text; // A screen reader says each change.
}
