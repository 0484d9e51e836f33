// The calls through pointers: a card for each site, with its targets.

class SiteList {
  constructor(app) {
    this.app = app;
    for (const site of sites) {
      site.calls = sumOf(site.edges, edge => edge.calls);
      site.searchText = `${site.via} ${placeOf(site)}`.toLowerCase();
    }
    this.sorted = sites.toSorted((a, b) => b.calls - a.calls);
  }

  update() {
    const {words} = this.app;
    const look = `${words} ${theme.paper}`;
    if (look === this.look) return;
    this.look = look;
    const matching = this.sorted.filter(site => {
      return words.every(word => site.searchText.includes(word)) ||
          site.edges.some(edge => edge.callee.matches || edge.caller?.matches);
    });
    const none = sites.length > 0 ?
        noMatches('site') :
        emptyState(
            'No indirect calls', 'Nothing was called through a pointer, a virtual method or a callback.');
    fill(byId('sites'), matching.length > 0 ? inPortions(matching, 30, site => this.makeCard(site)) : none);
  }

  makeCard(site) {
    const targets = edgeLinks(site.edges, 'callee').sort((a, b) => b.fn.matches - a.fn.matches);
    const title = make('h2', site.via || (site.callback ? 'untraced code' : 'a pointer'));
    const counts = make(
        'span.soft', !data.has_all_edges && 'At least ',
        `${countOf(site.calls, 'call')}, ${countOf(targets.length, 'target')}`);
    return make(
        'div.site', make('div.title', title, counts), this.makeOrigin(site),
        sourceLines(site.file, site.line), functionLinks(this.app, targets, 6));
  }

  // A site has several callers if it was inlined into them.
  makeOrigin(site) {
    const [caller, ...others] = edgeLinks(site.edges, 'caller').map(link => link.fn);
    const place = placeOf(site);
    return make(
        'p.soft', site.callback ? 'Calls back' : 'Called', place && ` at ${place}`,
        caller && [' in ', makeButton('', () => this.app.showSlowest(caller), caller.name)],
        others.length > 0 && ` and ${countOf(others.length, 'other function')}`);
  }
}
