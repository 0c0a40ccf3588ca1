// One patient: from the findings to a prediction, and on to a saved case.
import { call, header, send } from "./api.js";
import { $, diagnosisOptions, dismiss, element, fill, hint } from "./dom.js";
import { latestOnly, notify, reporting } from "./dom.js";
import { startForm } from "./form.js";
import { startImaging } from "./imaging.js";
import { showEstimate } from "./model.js";
import { clearResult, showResult } from "./result.js";
import { startScans } from "./scans.js";
import { percent } from "./wording.js";

/** `current` gives the current generation's model, and `modelOf` that of any generation. */
export function startReading(current, modelOf, onSaved) {
  const [model, latest, inputs] = [current(), latestOnly(), []];
  let read = null; // The findings and the generation behind the prediction on show.
  let [saves, unfinished] = [0, 0];

  // A prediction is never left beside findings that it did not come from.
  function changed() {
    latest();
    read = null;
    $("save").hidden = true;
    dismiss("findings-problem");
    clearResult();
    showEstimate(current());
  }

  function nextPatient() {
    for (const each of inputs) each.reset();
    $("save").reset();
  }

  async function predict() {
    const findings = Object.assign({}, ...(await Promise.all(inputs.map((each) => each.findings()))));
    const reading = await call("POST", "predict", findings);
    return [findings, await modelOf(reading.generation), reading];
  }

  // Each save has a notice of its own, which outlasts the patient on the screen.
  async function save(body, id) {
    notify(id, "caution", `Saving patient ${body.patient}…`);
    const form = read;
    unfinished += 1;
    try {
      const response = await send("POST", "cases", body);
      notify("saved", "good", savedText(model, await response.json(), response));
      dismiss(id);
      if (read === form && $("patient").value === body.patient) $("save").reset();
      onSaved();
    } catch (error) {
      const again = element("button", { onclick: () => save(body, id) }, "Try again");
      const text = `Patient ${body.patient} was NOT saved. ${error.message}`;
      notify(id, "problem", text, !error.isRefusal && again);
    }
    unfinished -= 1;
  }

  const forgetCode = () => $("save").reset();
  if (model.image) inputs.push(startImaging(model, changed, nextPatient));
  if (model.scans.length) inputs.push(startScans(model, changed));
  if (model.fields.length) inputs.push(startForm(model, changed, forgetCode));
  fill($("diagnosis-title"), `Confirmed ${model.target}`);
  fill($("diagnosis"), diagnosisOptions(model.classes));

  $("findings").onsubmit = reporting("findings-problem", async (event) => {
    event.preventDefault();
    changed();
    fill($("result"), hint("Measuring…"));
    const [findings, own, reading] = await latest(predict()).finally(clearResult);
    read = { findings: { ...findings, generation: reading.generation }, id: (saves += 1) };
    showResult(own, reading);
    showEstimate(own);
    dismiss("saved");
    $("save").hidden = Boolean(model.no_cases);
    $("result").parentNode.scrollIntoView({ block: "nearest" });
  });

  $("save").onsubmit = (event) => {
    event.preventDefault();
    const entered = { patient: $("patient").value, diagnosis: $("diagnosis").value || null };
    save({ ...read.findings, ...entered }, `save-${read.id}`);
  };

  $("next").onclick = nextPatient;
  window.onbeforeunload = (event) => {
    const hasFailedSave = document.querySelector('#notices > .problem[id^="save-"]');
    if (unfinished || hasFailedSave) event.preventDefault();
  };
}

function savedText(model, saved, response) {
  const watched = model.positive ?? saved.called;
  return (
    `${header(response, "Already-Saved") ? "This is already" : "Saved as"} case ${saved.id} of ` +
    `patient ${saved.patient}, with ${percent(saved.probabilities[watched])} for ` +
    `${model.titles[watched]} from generation ${saved.generation}.`
  );
}
