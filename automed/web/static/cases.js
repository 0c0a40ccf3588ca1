// The list of saved cases, where a diagnosis is confirmed or corrected.
import { call, send } from "./api.js";
import { $, diagnosisOptions, download, element, fill, hint, table } from "./dom.js";
import { latestOnly, reporting } from "./dom.js";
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
      "Remove",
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
    return [id, code, when(saved), risk, called, generation, diagnosis, remove];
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
