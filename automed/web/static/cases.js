// The list of saved cases, where a diagnosis is confirmed or corrected.
import { call, send } from "./api.js";
import { $, diagnosisOptions, download, element, fill, hint, reporting, table } from "./dom.js";
import { counted, percent, probabilityHeading, when } from "./wording.js";

const PAGE = 50;
const KNOWN = "This code, image or set of values is in the current model's training or test data.";

/** Returns the function that shows the list afresh. */
export function startCases(model, onChange) {
  let offset = 0;
  let asked = 0;

  const show = reporting("cases-problem", async () => {
    const mine = (asked += 1);
    const filters = { patient: $("case-search").value, unconfirmed: $("unconfirmed").checked };
    const { total, cases, known } = await call(
      "GET",
      `cases?${new URLSearchParams({ ...filters, offset, limit: PAGE })}`,
    );
    if (mine !== asked) return;
    const headings = [
      "Case",
      "Patient",
      "Saved",
      probabilityHeading(model),
      "Called",
      "Generation",
      "Confirmed diagnosis",
      "Remove",
    ];
    const rows = cases.map((each) => row(each, known.includes(each.id)));
    fill(
      $("case-rows"),
      rows.length ? table(headings, rows) : hint("No case is saved, or none matches."),
    );
    $("case-count").textContent = counted(total, "case");
    $("newer").disabled = offset === 0;
    $("older").disabled = offset + PAGE >= total;
  });

  function row(each, isKnown) {
    const { id, patient, saved, probabilities, called, generation, warning } = each;
    const select = element(
      "select",
      { ariaLabel: `Diagnosis of case ${id}` },
      diagnosisOptions(model.classes, each.diagnosis),
    );
    select.onchange = reporting("cases-problem", async () => {
      $("case-changed").textContent = "";
      try {
        each = await call("PUT", `cases/${id}/diagnosis`, { diagnosis: select.value || null });
      } finally {
        select.value = each.diagnosis ?? ""; // What is stored, even if the change failed.
      }
      $("case-changed").textContent = `The diagnosis of case ${id} is saved.`;
      onChange();
    });
    const remove = element(
      "button",
      { ariaLabel: `Delete case ${id}`, className: "quiet" },
      "Delete",
    );
    remove.onclick = reporting("cases-problem", async () => {
      if (!confirm(`Delete case ${id} of patient ${patient ?? "unknown"}? This cannot be undone.`))
        return;
      await send("DELETE", `cases/${id}`);
      onChange();
      await show();
    });
    const flag =
      warning && element("span", { className: "tag caution", title: warning }, "unusual");
    const risk = [percent(probabilities[model.positive ?? called]), " ", flag];
    const code = [
      patient ?? "–",
      " ",
      isKnown && element("span", { className: "tag", title: KNOWN }, "not new"),
    ];
    return [id, code, when(saved), risk, called, generation, select, remove];
  }

  function turnTo(first) {
    offset = first;
    show();
  }

  $("case-search").oninput = $("unconfirmed").onchange = () => turnTo(0);
  $("newer").onclick = () => turnTo(offset - PAGE);
  $("older").onclick = () => turnTo(offset + PAGE);
  $("cases-download").onclick = reporting("cases-problem", async () => {
    download(await (await send("GET", "cases.csv")).blob(), "cases.csv");
  });
  return show;
}
