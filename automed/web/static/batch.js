// Predictions for a file of many patients.
import { checkSize, header, send } from "./api.js";
import { $, download, element, fill, latestOnly, onFile, reporting, table } from "./dom.js";
import { counted, figure } from "./wording.js";

const SHOWN = 100;

export function startBatch(model) {
  const latest = latestOnly();

  async function predict(file) {
    checkSize(file, model.max_upload_bytes);
    const content = new Blob([await file.arrayBuffer()]); // The file may change before Download.
    const response = await send("POST", "predict/table", content);
    return { content, rows: await response.json(), notes: header(response, "Notes") };
  }

  const open = reporting("batch-problem", async (file) => {
    $("batch-download").hidden = true;
    $("batch-summary").textContent = `Reading ${file.name}…`;
    fill($("batch-notes"));
    fill($("batch-rows"));
    const { content, rows, notes } = await latest(predict(file)).finally(() =>
      fill($("batch-summary")),
    );
    const { generation } = rows.find((row) => row.generation);
    const flagged = rows.filter((row) => row.warning).length;
    const results = [...model.result_columns, "warning", "generation"];
    const ids = Object.keys(rows[0]).filter((name) => !results.includes(name));
    const figureOf = (row) => Math.max(...model.figure_columns.map((name) => row[name]));
    const cells = (row) => [
      ...ids.map((name) => row[name]),
      row.generation ? figure(model, figureOf(row)) : "–",
      ...(model.decision_column ? [row[model.decision_column]] : []),
      row.warning,
    ];
    const headings = [...ids, ...[model.figure_heading, model.decision_heading].filter(Boolean), "Warning"];
    fill(
      $("batch-notes"),
      notes.map((note) => element("p", { className: "caution" }, note.split("The file").join(file.name))),
    );
    fill($("batch-rows"), table(headings, rows.slice(0, SHOWN).map(cells)));
    $("batch-summary").textContent =
      `${counted(rows.length, "row")} of ${file.name}, ${flagged} with a warning, by generation ` +
      `${generation}.${rows.length > SHOWN ? ` The first ${SHOWN} are shown.` : ""}`;
    $("batch-download").hidden = false;
    $("batch-download").onclick = reporting("batch-problem", async () => {
      const path = `predict/table?format=csv&generation=${generation}`;
      download(await (await send("POST", path, content)).blob(), "predictions.csv");
    });
    $("batch").scrollIntoView({ block: "nearest" });
  });

  if (model.scans.length)
    $("batch-summary").textContent = "A table from automed extract. Nothing is stored.";
  $("batch").hidden = false;
  onFile($("batch-file"), open);
}
