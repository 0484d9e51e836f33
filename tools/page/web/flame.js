// The flame graph: each path of calls, over all threads, as wide as its CPU time or its wall time. Callees
// hang below, longest first.

class FlameGraph {
  constructor(app) {
    this.app = app;
    this.byCpu = data.flame_by_cpu;
    this.layOut();
    if (this.root.total === 0) {
      const brief =
          emptyState('No time to show', 'The calls were too short for the clock. The table counts them.');
      fill(byId('flame'), functions.length > 0 ? brief : noCalls());
      return;
    }
    const stage = this.stage = new Stage(byId('flame').querySelector('.stage'), this);
    this.showAll();
    byId('flame-weight').hidden = !data.cpu_flame;
    byId('flame-weight').onclick = () => {
      this.byCpu = !this.byCpu;
      this.layOut();
      this.showAll();
      app.select();
    };
    stage.canvas.onclick = event => this.zoomTo(this.select(this.nodeAt(event.offsetX, event.offsetY)));
    byId('flame-reset').onclick = () => this.zoomTo(this.root);
    const move = next => () => this.moveTo(this.selected ? next(this.selected) : this.root.children[0]);
    const beside = step => node => this.rows[node.depth][this.rows[node.depth].indexOf(node) + step];
    onKeys(stage.element, {
      ArrowUp: move(node => node.parent),
      ArrowDown: move(node => node.children[0]),
      ArrowLeft: move(beside(-1)),
      ArrowRight: move(beside(1)),
      Enter: () => this.zoomTo(this.selected),
      0: () => this.zoomTo(this.root),
    });
  }

  showAll() {
    this.zoomed = this.root;
    this.stage.setContentHeight(this.rows.length * ROW_HEIGHT + 2 * MARGIN);
    this.stage.viewport.jumpTo(0, this.root.total);
    byId('flame-weight').textContent = this.byCpu ? 'Show wall time' : 'Show CPU time';
  }

  // The nodes come longest first, and a parent before its children.
  layOut() {
    this.nodes = rowsOf(this.byCpu ? data.cpu_flame : data.flame);
    this.root = this.nodes[0];
    this.rows = [];
    for (const node of this.nodes) {
      const parent = node.parent = node === this.root ? null : this.nodes[node.parent];
      node.fn = functions[node.fn];
      node.name = node.fn?.name ?? (parent ? data.cut_paths_name : 'All calls');
      node.depth = parent ? parent.depth + 1 : 0;
      node.from = parent ? parent.children.at(-1)?.to ?? parent.from : 0;
      node.to = node.from + node.total;
      node.children = [];
      parent?.children.push(node);
      (this.rows[node.depth] ??= []).push(node);
    }
    this.holes = this.rows.map(row => {
      row.sort((a, b) => a.from - b.from);
      return row.map(node => ({from: node.children.at(-1)?.to ?? node.from, to: node.to - node.self}))
          .filter(hole => hole.to > hole.from);
    });
  }

  update() {
    if (!this.stage) return;
    if (this.selected?.fn !== this.app.selected) this.selected = null;
    byId('flame-reset').disabled = this.zoomed === this.root;
    fill(byId('flame-status'), withCode(this.status()));
    this.stage.redraw();
  }

  status() {
    const {root, zoomed} = this;
    if (this.app.words.length > 0) {
      let matched = 0;
      for (const node of this.nodes) {
        node.covered = node.parent?.covered || node.fn?.matches;
        if (node.covered && !node.parent.covered) matched += node.total;
      }
      return `The matches and their callees take ${formatTime(matched)}, ${
          formatShare(matched, root.total)}.`;
    }
    if (zoomed !== root)
      return `Zoomed to ${formatTime(zoomed.total)}, ${formatShare(zoomed.total, root.total)}.`;
    const weight = this.byCpu ? 'CPU time, by samples' : data.cpu_flame ? 'wall time' : 'time';
    return `Width is ${weight}, summed over all threads. Click a function to zoom.`;
  }

  yOf(depth) {
    return MARGIN + depth * ROW_HEIGHT - this.stage.top;
  }

  draw(painter) {
    // What lies beside the zoomed node stays out of the margins.
    painter.inset = MARGIN;
    this.rows.forEach((row, depth) => {
      const y = this.yOf(depth);
      if (y < -2 * ROW_HEIGHT || y > this.stage.height) return;
      painter.eachVisible(row, (node, left, right) => {
        // Drawing every sliver would make deep paths look longer than they are.
        if (Math.floor(left) === Math.floor(right)) return;
        painter.call(node.fn, node.name, left, right, y, () => formatShare(node.total, this.root.total));
      });
      painter.eachVisible(
          this.holes[depth],
          (hole, left, right) => painter.hole(left, right, y + ROW_HEIGHT, 'paths left out'));
    });
    if (this.selected) painter.outline(this.selected, this.yOf(this.selected.depth));
  }

  nodeAt(x, y) {
    if (x < MARGIN || x > this.stage.width - MARGIN) return null;
    const row = this.rows[Math.floor((y + this.stage.top - MARGIN) / ROW_HEIGHT)];
    return row && itemAt(row, this.stage.valueAt(x), 0);
  }

  tooltipAt(x, y) {
    const node = this.nodeAt(x, y);
    if (!node) return null;
    const total = `${formatTime(node.total, node.estimated)}, ${formatShare(node.total, this.root.total)}`;
    const calls = this.byCpu && node.calls === 0 ? '' : `${countOf(node.calls, 'call')} on this path, `;
    const own = `${calls}${formatTime(node.self, node.estimated)} self`;
    return [node.name, total, node.fn && make('p.soft', own)];
  }

  select(node) {
    if (!node) return null;
    this.selected = node;
    this.app.select(node.fn, node.fn && pathCard(node, this.root.total, this.byCpu));
    speak(`${node.name}, ${formatShare(node.total, this.root.total)}`);
    return node;
  }

  moveTo(node) {
    if (!this.select(node)) return;
    const y = MARGIN + node.depth * ROW_HEIGHT;
    this.stage.scrollToShow(y - 2 * ROW_HEIGHT, y + 3 * ROW_HEIGHT);
    let outer = node;
    while (outer.from > this.zoomed.from || outer.to < this.zoomed.to) outer = outer.parent;
    if (node.from < this.zoomed.from || node.to > this.zoomed.to) this.zoomTo(outer);
  }

  zoomTo(node) {
    if (!node?.total) return;
    this.zoomed = node;
    this.stage.viewport.glideTo(node.from, node.to);
    this.update();
  }
}
