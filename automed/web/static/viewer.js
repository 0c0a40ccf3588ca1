// A picture on a canvas, in its true shape, with zoom, and an outline that can be undone.
// Points are in the image's pixels, where [0, 0] is the centre of the top left one.

const OUTLINE = "#ffd23f";
const SHADE = "#ffd23f26";
const MOST_ZOOM = 40;

export class Viewer {
  image = null;
  points = [];
  aim = null; // Where the keyboard would put a point, on the canvas.
  #history = [];
  #scale = 1;
  #offset = [0, 0];

  constructor(canvas, onChange) {
    this.canvas = canvas;
    this.onChange = onChange;
    new ResizeObserver(() => this.fit()).observe(canvas);
  }

  get size() {
    return [this.canvas.clientWidth, this.canvas.clientHeight];
  }

  get #fitted() {
    const { sides, aspect } = this.image;
    return Math.min(this.size[0] / sides[0], this.size[1] / (sides[1] * aspect));
  }

  /** The width and height of one of the image's pixels, on the canvas. */
  get #pixel() {
    return [this.#scale, this.#scale * this.image.aspect];
  }

  get #extent() {
    return this.image.sides.map((side, axis) => side * this.#pixel[axis]);
  }

  show(image) {
    [this.image, this.points, this.#history] = [image, [], []];
    this.fit();
    this.onChange();
  }

  fit() {
    if (this.image) {
      this.#scale = this.#fitted;
      this.#offset = this.size.map((side, axis) => (side - this.#extent[axis]) / 2);
    }
    this.draw();
  }

  zoom(factor, at = this.size.map((side) => side / 2)) {
    if (!this.image) return;
    const scale = Math.max(this.#fitted / 2, Math.min(this.#scale * factor, MOST_ZOOM));
    this.#offset = at.map(
      (place, axis) => place - ((place - this.#offset[axis]) * scale) / this.#scale,
    );
    this.#scale = scale;
    this.draw();
  }

  pan(by) {
    this.#offset = this.#offset.map((place, axis) => place + by[axis]);
    this.draw();
  }

  toCanvas(point) {
    return point.map((place, axis) => (place + 0.5) * this.#pixel[axis] + this.#offset[axis]);
  }

  /** Begin a step that `undo` takes back, from these points. */
  begin(points = this.points) {
    this.#history.push(this.points);
    this.#set(points);
  }

  /** Add the points at these places on the canvas. */
  add(...places) {
    this.#set([...this.points, ...places.map((at) => this.#toImage(at))]);
  }

  #toImage(at) {
    return at.map((place, axis) => {
      const exact = (place - this.#offset[axis]) / this.#pixel[axis];
      const inside = Math.max(0, Math.min(exact, this.image.sides[axis]));
      return Math.round(10 * (inside - 0.5)) / 10;
    });
  }

  undo() {
    if (this.#history.length) this.#set(this.#history.pop());
  }

  #set(points) {
    this.points = points;
    this.draw();
    this.onChange();
  }

  draw() {
    [this.canvas.width, this.canvas.height] = this.size.map((side) => side * devicePixelRatio);
    if (!this.image) return;
    const pen = this.canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.drawImage(this.image.canvas, ...this.#offset, ...this.#extent);
    Object.assign(pen, { strokeStyle: OUTLINE, fillStyle: SHADE, lineWidth: 2, lineJoin: "round" });
    const places = this.points.map((point) => this.toCanvas(point));
    pen.beginPath();
    for (const place of places) pen.lineTo(...place);
    pen.closePath();
    pen.fill("nonzero"); // The rule by which the server fills it.
    pen.stroke();
    pen.fillStyle = OUTLINE;
    for (const [x, y] of places.length < 40 ? places : places.slice(-1))
      pen.fillRect(x - 3, y - 3, 6, 6);
    if (this.aim) {
      pen.fillRect(this.aim[0] - 9, this.aim[1] - 0.5, 18, 1);
      pen.fillRect(this.aim[0] - 0.5, this.aim[1] - 9, 1, 18);
    }
  }
}
