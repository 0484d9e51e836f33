// Draws calls, text and what was left out on a canvas, in the style sheet's colours.

const ROW_HEIGHT = 20;
const MARGIN = 12;

// The style sheet's colours and fonts, as `theme.ink`.
const theme = {};

function readTheme() {
  const style = getComputedStyle(document.documentElement);
  const names = 'sans paper panel line ink soft faint accent tint bar warn bad on-call dimmed untraced calls';
  for (const name of names.split(' ')) theme[name] = style.getPropertyValue(`--${name}`).trim();
  theme.calls = theme.calls.split(' ');
}

// Functions are numbered by their total time, so those that fill most of a picture differ in colour.
function colorOf(fn) {
  return fn?.traced ? theme.calls[fn.id % theme.calls.length] : theme.untraced;
}

// Sizes the canvas for the screen's pixels, and returns a cleared context that counts in CSS pixels.
function prepareCanvas(canvas, width, height) {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext('2d');
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${theme.sans}`;
  context.textBaseline = 'middle';
  return context;
}

// Draws one frame.
class Painter {
  constructor(context, {from, to}, width) {
    Object.assign(this, {context, width, origin: from, scale: (width - 2 * MARGIN) / (to - from)});
    // The values at the canvas's two edges.
    this.from = from - MARGIN / this.scale;
    this.to = to + MARGIN / this.scale;
    // Shapes are cut this far from the edges, however far the view is zoomed in.
    this.inset = -4;
  }

  xOf(value) {
    return clamp(MARGIN + (value - this.origin) * this.scale, this.inset, this.width - this.inset);
  }

  rectangle(color, x, y, width, height) {
    this.context.fillStyle = color;
    this.context.fillRect(x, y, width, height);
  }

  // Cuts the text to `room`, and returns the width that it took.
  text(color, text, x, y, room = this.width) {
    const {context} = this;
    let width = context.measureText(text).width;
    for (let length = text.length; width > room;) {
      length = Math.min(Math.floor(length * room / width), length - 1);
      if (length < 2) return 0;
      text = `${text.slice(0, length)}…`;
      width = context.measureText(text).width;
    }
    context.fillStyle = color;
    context.fillText(text, x, y);
    return width;
  }

  // Visits those of the items that are in view, but only one for each pixel. They lie in order, and apart.
  eachVisible(items, visit) {
    let index = firstIndex(items, item => item.to >= this.from);
    while (index < items.length && items[index].from <= this.to) {
      const item = items[index++];
      const right = this.xOf(item.to);
      visit(item, this.xOf(item.from), right);
      const covered = this.origin + (Math.floor(right) + 1 - MARGIN) / this.scale;
      if (items[index]?.to < covered) index = firstIndex(items, next => next.to >= covered, index);
    }
  }

  // `detail` returns the text that follows the name if there is room.
  call(fn, name, left, right, y, detail) {
    const {context} = this;
    const dimmed = fn && !fn.matches;
    context.fillStyle = dimmed ? theme.dimmed : colorOf(fn);
    const x = Math.floor(left);
    const width = Math.floor(right) - x - 1;
    if (width < 3) {
      // Paler if it is drawn wider than it is.
      context.globalAlpha = right - left < 1 ? 0.6 : 1;
      context.fillRect(x, y, Math.max(width + 1, 1), ROW_HEIGHT - 1);
      context.globalAlpha = 1;
      return;
    }
    context.beginPath();
    context.roundRect(x, y, width, ROW_HEIGHT - 1, 2.5);
    context.fill();
    const start = Math.max(x, 0) + 6;
    const room = Math.min(x + width, this.width) - start - 4;
    if (room < 24) return;
    const color = dimmed ? theme.soft : theme['on-call'];
    const tails = fn ? tailsOf(fn) : [name];
    const fitting = tails.find(tail => context.measureText(tail).width <= room) ?? tails.at(-1);
    const taken = this.text(color, fitting, start, y + ROW_HEIGHT / 2, room) + 8;
    if (room - taken < 56) return;
    context.globalAlpha = 0.72;
    this.text(color, detail(), start + taken, y + ROW_HEIGHT / 2, room - taken);
    context.globalAlpha = 1;
  }

  outline(item, y) {
    const left = Math.floor(this.xOf(item.from));
    const {context} = this;
    context.strokeStyle = theme.ink;
    context.lineWidth = 2;
    context.beginPath();
    context.roundRect(left, y, Math.max(Math.floor(this.xOf(item.to)) - left - 1, 2), ROW_HEIGHT - 1, 3);
    context.stroke();
  }

  // A dotted line through what was left out, with words if they fit.
  hole(left, right, y, label) {
    if (right - left < 10) return;
    const {context} = this;
    const middle = y + ROW_HEIGHT / 2;
    const half = right - left > 110 ? context.measureText(label).width / 2 + 6 : 0;
    const centre = (left + right) / 2;
    const labelled = half > 0 && 2 * half + 12 < right - left;
    if (labelled) this.text(theme.soft, label, centre - half + 6, middle);
    context.strokeStyle = theme.faint;
    context.lineWidth = 1;
    context.setLineDash([2, 2]);
    context.beginPath();
    for (const [from, to] of labelled ? [[left, centre - half], [centre + half, right]] : [[left, right]]) {
      context.moveTo(Math.round(from) + 2, middle - 0.5);
      context.lineTo(Math.round(to) - 2, middle - 0.5);
    }
    context.stroke();
    context.setLineDash([]);
  }
}
