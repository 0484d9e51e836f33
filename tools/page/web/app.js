// Ties the views together: which is shown, what is selected and searched for, and the address that says so.

const VIEWS = {
  flame: FlameGraph,
  timeline: Timeline,
  functions: FunctionTable,
  sites: SiteList,
  notes: Notes
};

class App {
  views = {};  // Each is built when it is first shown.
  words = [];
  selected;

  constructor() {
    const darkness = matchMedia('(prefers-color-scheme: dark)');
    darkness.onchange = () => this.setTheme(darkness.matches);
    byId('theme').onclick = () => this.setTheme(document.documentElement.dataset.theme !== 'dark');
    this.setTheme(darkness.matches);
    showHeader();
    this.listenToTabs();
    this.listenToSearch();
    addEventListener('popstate', () => this.followAddress());
    this.followAddress();
    this.focusView({focusVisible: false});
  }

  listenToTabs() {
    const names = Object.keys(VIEWS);
    const step = by => () => {
      this.go(names.at((names.indexOf(this.view) + by) % names.length));
      byId(`${this.view}-tab`).focus();
    };
    onKeys(document.querySelector('[role=tablist]'), {ArrowLeft: step(-1), ArrowRight: step(1)});
    names.forEach((name, index) => {
      byId(`${name}-tab`).onclick = event => {
        this.go(name);
        if (event.detail > 0) this.focusView();
      };
      onKeys(document, {
        [index + 1]: event => {
          if (event.target === byId('search')) return false;
          this.go(name);
          this.focusView();
        }
      });
    });
  }

  listenToSearch() {
    const input = byId('search');
    input.oninput = () => this.search(input.value);
    onKeys(input, {
      Enter: () => {
        if (this.view !== 'sites') this.go('functions');
        this.focusView();
      }
    });
    onKeys(document, {
      '/': event => event.target !== input && input.select(),
      'Escape': () => {
        if (input.value) return this.search(input.value = '');
        this.select();
        this.focusView();
      },
    });
  }

  setTheme(dark) {
    document.documentElement.dataset.theme = dark ? 'dark' : 'light';
    readTheme();
    this.select(...this.selection ?? []);
  }

  search(query) {
    this.words = query.toLowerCase().split(/\s+/).filter(Boolean);
    const count = matchFunctions(this.words);
    byId('matches').textContent = this.words.length > 0 ? `${formatCount(count)} found` : '';
    this.views[this.view].update();
  }

  // Takes the arguments of showDetails(). Without any, selects nothing.
  select(...selection) {
    this.selection = selection;
    [this.selected] = selection;
    showDetails(this, ...selection);
    this.views[this.view]?.update();
  }

  showSlowest(fn) {
    if (!fn?.slowest) return this.select(fn);
    this.go(`timeline/${fn.id}`);
    this.focusView();
  }

  // The address is `#VIEW`, or `#timeline/FUNCTION` for a slowest call, so Back works and links can be
  // shared.
  go(address) {
    if (location.hash !== `#${address}`) history.pushState(null, '', `#${address}`);
    this.followAddress();
  }

  followAddress() {
    const [name, id] = location.hash.slice(1).split('/');
    this.view = Object.hasOwn(VIEWS, name) ? name : 'flame';
    for (const other of Object.keys(VIEWS)) {
      const shown = other === this.view;
      byId(other).hidden = !shown;
      Object.assign(byId(`${other}-tab`), {ariaSelected: shown, tabIndex: shown ? 0 : -1});
    }
    showTooltip();
    const view = this.views[this.view] ??= new VIEWS[this.view](this);
    view.update();
    const slowest = functions[id]?.slowest;
    if (slowest && this.view === 'timeline') view.reveal(slowest);
  }

  focusView(options = {}) {
    const section = byId(this.view);
    (section.querySelector('[tabindex]') ?? section).focus({preventScroll: true, ...options});
  }
}

new App();
