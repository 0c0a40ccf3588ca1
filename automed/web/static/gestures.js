// What mouse, pen, fingers and keys do to a viewer.

const DRAG = 5; // Screen pixels, up to which a press is a click.
const JOIN = 20; // A stroke that starts this near the outline's end goes on with it.
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const minus = (a, b) => [a[0] - b[0], a[1] - b[1]];
const distance = (a, b) => Math.hypot(...minus(a, b));

/** `isDrawing` tells whether a plain drag outlines, or moves the image. */
export function listen(viewer, isDrawing) {
  const { canvas } = viewer;
  const pressed = new Map();
  const freehand = new WeakSet(); // The outlines that a drag has ended.
  let stroke = null;
  const placeOf = (event) => [event.offsetX, event.offsetY];

  function abandonStroke() {
    if (stroke?.dragged) viewer.undo();
    stroke = null;
  }

  function extendStroke(at) {
    if (stroke.dragged) return viewer.add(at);
    stroke.places.push(at);
    const [start] = stroke.places;
    if (distance(at, start) < DRAG) return;
    const end = viewer.points.at(-1);
    viewer.begin(end && distance(viewer.toCanvas(end), start) < JOIN ? viewer.points : []);
    viewer.add(...stroke.places);
    stroke.dragged = true;
  }

  canvas.onpointerdown = (event) => {
    const isPalm =
      event.pointerType === "touch" && [...pressed.values()].some((each) => each.isPen);
    if (!viewer.image || isPalm) return;
    const isPen = event.pointerType === "pen";
    if (isPen) pressed.clear();
    canvas.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, { at: placeOf(event), isPen });
    viewer.aim = null;
    abandonStroke(); // A second finger makes it a pinch.
    if (pressed.size === 1 && event.button === 0 && isDrawing()) stroke = { places: [placeOf(event)] };
  };

  canvas.onpointermove = (event) => {
    const pointer = pressed.get(event.pointerId);
    if (!pointer) return;
    const [before, at] = [pointer.at, placeOf(event)];
    const other = [...pressed.values()].find((each) => each !== pointer);
    pointer.at = at;
    if (stroke) {
      // A browser reports one move a frame, and keeps those in between.
      const between = event.getCoalescedEvents?.().slice(0, -1) ?? [];
      const placeBeside = (each) => minus(at, [event.clientX - each.clientX, event.clientY - each.clientY]);
      return [...between.map(placeBeside), at].forEach((place) => extendStroke(place));
    }
    if (other) viewer.zoom(distance(at, other.at) / (distance(before, other.at) || 1), other.at);
    viewer.pan(minus(at, before).map((step) => step / pressed.size));
  };

  canvas.onpointerup = (event) => {
    if (!pressed.delete(event.pointerId)) return;
    if (stroke?.dragged) {
      freehand.add(viewer.points);
    } else if (stroke && !freehand.has(viewer.points)) {
      viewer.begin(); // After a freehand outline, a click is a slip, and would add a spike.
      viewer.add(stroke.places[0]);
    }
    stroke = null;
  };

  canvas.onpointercancel = (event) => pressed.delete(event.pointerId) && abandonStroke();
  canvas.oncontextmenu = (event) => event.preventDefault();

  canvas.onwheel = (event) => {
    if (!viewer.image) return;
    event.preventDefault();
    viewer.zoom(Math.exp(-Math.max(-60, Math.min(event.deltaY, 60)) / 300), placeOf(event));
  };

  canvas.onkeydown = (event) => {
    if (viewer.image && pressKey(viewer, event, isDrawing())) event.preventDefault();
  };
}

function pressKey(viewer, { key, shiftKey, ctrlKey, metaKey }, isDrawing) {
  const aim = viewer.aim ?? viewer.size.map((side) => side / 2);
  if (ctrlKey || metaKey) return false;
  if (key in ARROWS) {
    const wanted = aim.map((place, axis) => place + ARROWS[key][axis] * (shiftKey ? 1 : 10));
    viewer.aim = wanted.map((place, axis) => Math.max(0, Math.min(place, viewer.size[axis])));
    viewer.pan(minus(viewer.aim, wanted)); // At the edge the image moves instead.
  } else if (key === "Enter" && isDrawing) {
    viewer.begin();
    viewer.add(aim);
  } else if (["+", "=", "-"].includes(key)) {
    viewer.zoom(key === "-" ? 0.8 : 1.25, aim);
  } else {
    return false;
  }
  return true;
}
