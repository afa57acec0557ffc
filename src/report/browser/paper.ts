// Lays the table and the timeline out for printing, and puts them back afterwards.

export interface Printable {
  /** Gives the way back. */
  toPaper(): () => void;
}

/** `parts` may grow later. */
export function prepareForPrinting(parts: readonly Printable[]): void {
  let undo: (() => void)[] = [];
  const restore = (): void => {
    document.documentElement.classList.remove('paper');
    for (const step of undo.splice(0)) step();
  };
  addEventListener('afterprint', restore);
  addEventListener('beforeprint', () => {
    restore();
    // The lanes are drawn before the style for print applies, and must not take the dark colours.
    document.documentElement.classList.add('paper');
    undo = parts.map((part) => part.toPaper());
  });
}
