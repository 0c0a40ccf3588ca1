// Predictions for a file of many patients.
import { call, checkSize, send } from "./api.js";
import { $, download, fill, onFile, reporting, table } from "./dom.js";
import { counted, percent, probabilityHeading } from "./wording.js";

const SHOWN = 100;

export function startBatch(model) {
  const open = reporting("batch-problem", async (file) => {
    $("batch-download").hidden = true;
    $("batch-summary").textContent = "";
    fill($("batch-rows"));
    checkSize(file, model.max_upload_bytes);
    const rows = await call("POST", "predict/table", file);
    const flagged = rows.filter((row) => row.warning).length;
    const cells = (row) => [
      row.id,
      percent(row.probability ?? row[`probability_${row.class}`]),
      row.class,
      row.warning,
    ];
    const headings = ["Id", probabilityHeading(model), "Called", "Warning"];
    fill($("batch-rows"), table(headings, rows.slice(0, SHOWN).map(cells)));
    $("batch-summary").textContent =
      `${counted(rows.length, "row")} of ${file.name}, ${flagged} with a warning, by generation ` +
      `${rows[0].generation}.${rows.length > SHOWN ? ` The first ${SHOWN} are shown.` : ""}`;
    $("batch-download").hidden = false;
    $("batch-download").onclick = reporting("batch-problem", async () => {
      download(
        await (await send("POST", "predict/table?format=csv", file)).blob(),
        "predictions.csv",
      );
    });
  });

  $("batch").hidden = false;
  onFile($("batch-file"), open);
}
