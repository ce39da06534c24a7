// Converts between metres (y up) and pixels (y down).

const MIN_PIXELS_PER_METRE = 0.05;
const MAX_PIXELS_PER_METRE = 1000;

export class Camera {
  centre = [0, 0];
  pixelsPerMetre = 30;
  width = 1;
  height = 1;

  get narrow() {
    return this.width < 600;
  }

  toPixels([x, y]) {
    return [
      this.width / 2 + (x - this.centre[0]) * this.pixelsPerMetre,
      this.height / 2 - (y - this.centre[1]) * this.pixelsPerMetre,
    ];
  }

  toMetres([left, top]) {
    return [
      this.centre[0] + (left - this.width / 2) / this.pixelsPerMetre,
      this.centre[1] - (top - this.height / 2) / this.pixelsPerMetre,
    ];
  }

  sees(point) {
    const [left, top] = this.toPixels(point);
    return left >= 0 && left <= this.width && top >= 0 && top <= this.height;
  }

  /** What is in view, as a box of metres. */
  get box() {
    return [...this.toMetres([0, this.height]), ...this.toMetres([this.width, 0])];
  }

  overlaps([left, bottom, right, top]) {
    const { box } = this;
    return left < box[2] && right > box[0] && bottom < box[3] && top > box[1];
  }

  pan(right, down) {
    this.centre = [this.centre[0] - right / this.pixelsPerMetre, this.centre[1] + down / this.pixelsPerMetre];
  }

  /** Zoom so that what is under `pixel` stays there. */
  zoom(factor, pixel = [this.width / 2, this.height / 2]) {
    const held = this.toMetres(pixel);
    this.#setScale(this.pixelsPerMetre * factor);
    const [left, top] = this.toPixels(held);
    this.pan(pixel[0] - left, pixel[1] - top);
  }

  /** Show a box of metres whole, clear of the controls at the top and bottom. */
  fit([left, bottom, right, top]) {
    const [side, above, below] = this.narrow ? [24, 26, 62] : [64, 44, 84];
    const across = (this.width - 2 * side) / Math.max(right - left, 1);
    const upright = (this.height - above - below) / Math.max(top - bottom, 1);
    this.#setScale(Math.min(across, upright));
    this.centre = [(left + right) / 2, (bottom + top) / 2];
    this.pan(0, (above - below) / 2);
  }

  #setScale(pixelsPerMetre) {
    this.pixelsPerMetre = Math.min(MAX_PIXELS_PER_METRE, Math.max(MIN_PIXELS_PER_METRE, pixelsPerMetre));
  }
}
