// The list of saved cases, where a diagnosis is confirmed or corrected.
import { call, send } from "./api.js";
import { $, diagnosisOptions, download, element, fill, hint, table } from "./dom.js";
import { latestOnly, reporting } from "./dom.js";
import { control as fieldControl } from "./form.js";
import { counted, percent, when } from "./wording.js";

const PAGE = 50;
const KNOWN = "This code, image or set of values is in the current model's training or test data.";

/** Returns the function that shows the list afresh. */
export function startCases(model, onChange) {
  const latest = latestOnly();
  let starts = []; // For each page after the first, the id that its cases come before.

  const show = reporting("cases-problem", async () => {
    const filters = { patient: $("case-search").value, unconfirmed: $("unconfirmed").checked };
    if (starts.length) filters.before = starts.at(-1);
    const { total, older, cases, known } = await latest(
      call("GET", `cases?${new URLSearchParams({ ...filters, limit: PAGE })}`),
    );
    const headings = [
      "Case",
      "Patient",
      "Saved",
      model.figure_heading,
      "Called",
      "Generation",
      `Confirmed ${model.target}`,
      "Change",
    ];
    const rows = cases.map((each) => row(each, known.includes(each.id)));
    fill(
      $("case-rows"),
      rows.length ? table(headings, rows) : hint("No case is saved, or none matches."),
    );
    $("case-count").textContent = counted(total, "case");
    $("newer").disabled = !starts.length;
    $("older").disabled = !older;
    const next = [...starts, cases.at(-1)?.id];
    $("older").onclick = () => turnTo(next);
  });

  /** Saves a control's value as that field of the case. Afterwards it shows what is stored. */
  function editing(control, each, field, title) {
    control.ariaLabel = `${title} of case ${each.id}`;
    const subject = `The ${title.toLowerCase()} of case ${each.id}`;
    control.onchange = reporting(`${field}-problem-${each.id}`, async () => {
      $("case-changed").textContent = "Saving…";
      try {
        const value = field === "patient" ? control.value : control.value || null;
        Object.assign(each, await call("PUT", `cases/${each.id}/${field}`, { [field]: value }));
      } catch (error) {
        $("case-changed").textContent = "";
        throw new Error(`${subject} was not saved. ${error.message}`);
      } finally {
        control.value = each[field] ?? "";
      }
      $("case-changed").textContent = `${subject} is saved.`;
      onChange();
    });
    return control;
  }

  /** A dialog with the case's typed values. It stays open until they are saved or given up. */
  const correctValues = reporting("cases-problem", async (id) => {
    const { values } = await call("GET", `cases/${id}/values`);
    const fields = model.fields.filter(({ name }) => name in values);
    const controls = fields.map((field, at) => fieldControl(field, `of-case-${at}`));
    const labels = fields.map(({ name }, at) => {
      const [input, ...rest] = controls[at];
      input.value = values[name];
      return [element("label", { className: "field" }, name, input), rest];
    });
    const problem = element("p", { className: "problem", role: "alert", hidden: true });
    const cancel = element("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
    const save = element("button", { className: "primary" }, "Save values");
    const form = element(
      "form",
      { className: "stack", autocomplete: "off" },
      element("h2", {}, `Values of case ${id}`),
      labels,
      problem,
      element("div", { className: "row" }, save, cancel),
    );
    const dialog = document.body.appendChild(element("dialog", { onclose: () => dialog.remove() }, form));
    form.onsubmit = async (event) => {
      event.preventDefault();
      const typed = Object.fromEntries(fields.map(({ name }, at) => [name, controls[at][0].value]));
      try {
        await call("PUT", `cases/${id}/values`, { values: typed });
      } catch (error) {
        return Object.assign(problem, { hidden: false, textContent: error.message });
      }
      dialog.close();
      $("case-changed").textContent = `The values of case ${id} are saved, with a new prediction.`;
      onChange();
      await show();
    };
    dialog.showModal();
  });

  function row(each, isKnown) {
    const { id, saved, probabilities, called, generation, warning } = each;
    const select = element("select", {}, diagnosisOptions(model.classes, each.diagnosis));
    const input = element("input", { value: each.patient ?? "", maxLength: 64 });
    const remove = element(
      "button",
      { ariaLabel: `Delete case ${id}`, className: "quiet" },
      "Delete",
    );
    remove.onclick = reporting("cases-problem", async () => {
      const patient = each.patient ?? "unknown";
      if (!confirm(`Delete case ${id} of patient ${patient}? This cannot be undone.`)) return;
      await send("DELETE", `cases/${id}`);
      onChange();
      await show();
    });
    const flag =
      warning && element("span", { className: "tag caution", title: warning }, "unusual");
    const risk = [percent(probabilities[model.positive ?? called]), " ", flag];
    const code = [
      editing(input, each, "patient", "Patient code"),
      " ",
      isKnown && element("span", { className: "tag", title: KNOWN }, "not new"),
    ];
    const diagnosis = editing(select, each, "diagnosis", "Diagnosis");
    const correct = element(
      "button",
      { ariaLabel: `Values of case ${id}`, className: "quiet", onclick: () => correctValues(id) },
      "Values",
    );
    const buttons = [model.fields.length > 0 && correct, remove];
    return [id, code, when(saved), risk, called, generation, diagnosis, buttons];
  }

  function turnTo(pages) {
    starts = pages;
    show();
  }

  $("case-search").oninput = $("unconfirmed").onchange = () => turnTo([]);
  $("newer").onclick = () => turnTo(starts.slice(0, -1));
  $("cases-download").onclick = reporting("cases-problem", async () => {
    download(await (await send("GET", "cases.csv")).blob(), "cases.csv");
  });
  return show;
}
