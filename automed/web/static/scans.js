// The files of the patient in hand, for a model of volumes or of several images.
import { base64, checkSize } from "./api.js";
import { $, element, fill } from "./dom.js";

export function startScans(model, onChange) {
  const inputs = model.scans.map((name) => [name, element("input", { type: "file", multiple: true })]);

  function reset() {
    for (const [, input] of inputs) input.value = "";
    onChange();
  }

  async function findings() {
    const sizes = inputs.flatMap(([, input]) => [...input.files].map((file) => file.size));
    const size = sizes.reduce((total, each) => total + each, 0);
    checkSize({ size }, model.max_upload_bytes * 0.7); // Base64 adds a third.
    // The server needs only a name's ending, and the rest may be the patient's name.
    const ending = (name) => name.match(/(\.nii)?\.\w{1,5}$/i)?.[0] ?? "";
    const encoded = async (file) => ({ name: ending(file.name), content: await base64(file) });
    const byName = async ([name, input]) => [name, await Promise.all([...input.files].map(encoded))];
    return { scans: Object.fromEntries(await Promise.all(inputs.map(byName))) };
  }

  fill(
    $("scan-files"),
    inputs.map(([name, input]) => element("label", { className: "field" }, name, input)),
  );
  $("scans").hidden = false;
  $("scans").onchange = onChange;
  // A file that is dropped on the form is a scan: on its own field, or else for the first empty one.
  $("findings").ondrop = (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    event.stopPropagation();
    const every = inputs.map(([, input]) => input);
    const aimedAt = every.find((input) => input.parentNode.contains(event.target));
    const chosen = aimedAt ?? every.find((input) => !input.files.length);
    if (!chosen) return;
    chosen.files = event.dataTransfer.files;
    onChange();
  };
  return { findings, reset };
}
