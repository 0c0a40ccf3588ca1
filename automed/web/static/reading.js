// One patient: from the findings to a prediction, and on to a saved case.
import { call } from "./api.js";
import { $, diagnosisOptions, fill, hint, reporting } from "./dom.js";
import { startForm } from "./form.js";
import { startImaging } from "./imaging.js";
import { clearResult, showResult } from "./result.js";
import { className, percent } from "./wording.js";

/** `modelOf` gives the model of a generation that has just answered. */
export function startReading(model, modelOf, onSaved) {
  let predicted = null; // The findings behind the prediction on show.
  let version = 0;

  // A prediction is never left beside findings that it did not come from.
  function changed() {
    version += 1;
    predicted = null;
    $("save").hidden = true;
    $("findings-problem").textContent = "";
    clearResult();
  }

  function forgetPatient() {
    $("save").reset();
    $("saved").textContent = $("save-problem").textContent = "";
  }

  const inputs = [];
  if (model.image) inputs.push(startImaging(model, changed, forgetPatient));
  if (model.fields.length) inputs.push(startForm(model, changed));
  fill($("diagnosis"), diagnosisOptions(model.classes));

  $("findings").onsubmit = reporting("findings-problem", async (event) => {
    event.preventDefault();
    changed();
    const mine = version;
    const findings = Object.assign({}, ...inputs.map((each) => each.findings()));
    fill($("result"), hint("Measuring…"));
    const reading = await call("POST", "predict", findings).finally(
      () => mine === version && clearResult(),
    );
    const current = await modelOf(reading.generation);
    if (mine !== version) return;
    predicted = findings;
    showResult(current, reading);
    $("saved").textContent = "";
    $("save").hidden = false;
  });

  $("save").onsubmit = reporting("save-problem", async (event) => {
    event.preventDefault();
    const entered = { patient: $("patient").value, diagnosis: $("diagnosis").value || null };
    const saved = await call("POST", "cases", { ...predicted, ...entered });
    const watched = model.positive ?? saved.called;
    forgetPatient();
    $("saved").textContent =
      `Saved as case ${saved.id} of patient ${saved.patient}, with ${percent(saved.probabilities[watched])} ` +
      `for ${className(watched)} from generation ${saved.generation}.`;
    onSaved();
  });

  $("next").onclick = () => {
    for (const each of inputs) each.reset();
    forgetPatient();
  };
}
