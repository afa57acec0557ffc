// Makes the browser's Back and Forward go between the places that a reader has been on the page.

/** Notes how the page is now, and gives what puts it back so. */
type Snapshot = () => () => void;

export class Places {
  readonly #snapshot: Snapshot;
  /** By the key in an entry of the browser's history. The browser itself restores the scroll. */
  readonly #restorers = new Map<number, () => void>();
  #key = Math.random();

  constructor(snapshot: Snapshot) {
    this.#snapshot = snapshot;
    history.replaceState(this.#key, '');
    addEventListener('popstate', ({ state }) => this.#arrive(state as number | null));
  }

  /** Call it before the page changes or scrolls. */
  leaveFor(fragment: string): void {
    this.#restorers.set(this.#key, this.#snapshot());
    history.pushState((this.#key = Math.random()), '', fragment);
  }

  /** A plain link to a section makes an entry with no key. */
  #arrive(key: number | null): void {
    this.#restorers.set(this.#key, this.#snapshot());
    history.replaceState((this.#key = key ?? Math.random()), '');
    this.#restorers.get(this.#key)?.();
  }
}
