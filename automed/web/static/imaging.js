// The image of the patient in hand, its outline and its pixel size.
import { base64, checkSize, header, send } from "./api.js";
import { $, latestOnly, onFile, reporting } from "./dom.js";
import { listen } from "./gestures.js";
import { Picture } from "./picture.js";
import { Viewer } from "./viewer.js";
import { number } from "./wording.js";

const MOST_POINTS = 20000; // As many as the API takes.

/** `onNextImage` is called when an image takes the place of another. */
export function startImaging(model, onChange, onNextImage) {
  const needs = model.image;
  const viewer = new Viewer($("canvas"), onChange);
  let content = null;
  let hasHadImage = false;
  const latest = latestOnly();

  function show(image, encoded, stated) {
    content = encoded;
    viewer.show(image);
    $("contrast").value = $("brightness").value = 0;
    $("drop-hint").hidden = Boolean(image);
    $("spacing").value = ""; // Another image's must never be used by mistake.
    $("spacing-row").hidden =
      !needs.spacing || (needs.spacing === "millimetres" && Boolean(stated));
    $("spacing-help").textContent = spacingHelp(needs, stated);
  }

  function reset() {
    latest();
    hasHadImage = false;
    show(null, null, null);
  }

  async function load(file) {
    checkSize(file, model.max_upload_bytes * 0.7); // Base64 adds a third.
    const sent = send("POST", "display?format=levels", file);
    const [response, encoded] = await Promise.all([sent, base64(file)]);
    const levels = new Uint16Array(await response.arrayBuffer());
    const picture = new Picture(levels, header(response, "Display"));
    return [picture, encoded, header(response, "Pixel-Spacing")];
  }

  const open = reporting("findings-problem", async (file) => {
    if (hasHadImage) onNextImage();
    hasHadImage = true;
    show(...(await latest(load(file))));
  });

  function adjust() {
    viewer.image?.paint($("contrast").valueAsNumber, $("brightness").valueAsNumber);
    viewer.draw();
  }

  // Ctrl+Z is the outline's everywhere, except in text fields other than the pixel size.
  document.onkeydown = (event) => {
    const isUndo = (event.ctrlKey || event.metaKey) && !event.shiftKey && event.keyCode === 90;
    const isTyping = event.target.matches("#values input, #patient");
    if (!isUndo || isTyping || !needs.outline || $("tab-read").hidden) return;
    event.preventDefault();
    viewer.undo();
  };
  // A browser's undo goes on from one field to the one that was edited before it.
  $("spacing").onbeforeinput = (event) => {
    if (event.inputType === "historyUndo") event.preventDefault();
  };

  function findings() {
    if (!content) throw new Error("Open an image first.");
    const step = Math.ceil(viewer.points.length / MOST_POINTS);
    return {
      image: content,
      outline: viewer.points.filter((_, at) => at % step === 0),
      spacing: spacing(),
    };
  }

  $("imaging").hidden = false;
  $("whole-image").hidden = needs.outline;
  for (const each of document.querySelectorAll(".outlining")) each.hidden = !needs.outline;
  onFile($("image-file"), open);
  listen(viewer, () => needs.outline && $("move").ariaPressed !== "true");
  $("move").onclick = () => ($("move").ariaPressed = String($("move").ariaPressed !== "true"));
  $("zoom-in").onclick = () => viewer.zoom(1.25);
  $("zoom-out").onclick = () => viewer.zoom(0.8);
  $("fit").onclick = () => viewer.fit();
  $("undo").onclick = () => viewer.undo();
  $("erase").onclick = () => viewer.begin([]);
  $("contrast").oninput = $("brightness").oninput = adjust;
  $("reset-window").onclick = () => {
    $("contrast").value = $("brightness").value = 0;
    adjust();
  };
  $("spacing").oninput = onChange;
  reset();
  return { findings, reset };
}

function spacing() {
  const typed = $("spacing").value.trim().replace(",", ".");
  if (typed && !(Number(typed) > 0)) throw new Error("Write the pixel size as one number above 0.");
  return typed ? Number(typed) : null;
}

function spacingHelp(needs, stated) {
  const range = needs.spacing_range
    ? ` In training: ${needs.spacing_range.map(number).join(" to ")}.`
    : "";
  if (needs.spacing !== "typed") return `In millimetres, for a file that does not state it.${range}`;
  const own = stated ? ` This file states ${number(stated[0])} mm.` : "";
  return `In the unit of the training column ${needs.spacing_column}.${range}${own}`;
}
