// The report's script. The build bundles this folder into `assets.generated.ts`.
import { dateFormat } from '../dates.ts';
import type { TaskRow } from '../rows.ts';
import { find } from './find.ts';
import { prepareForPrinting, type Printable } from './paper.ts';
import { Table } from './table.ts';
import { Timeline } from './timeline.ts';

async function unpack(base64: string): Promise<TaskRow[]> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'));
  return new Response(json).json() as Promise<TaskRow[]>;
}

/** Where a browser withholds the clipboard, the text is left selected for the reader to copy. */
function copy(button: HTMLElement): void {
  const block = find(`#${button.dataset.copy}`);
  getSelection()!.selectAllChildren(block);
  navigator.clipboard?.writeText(block.textContent).then(
    () => (button.textContent = 'Copied'),
    () => (button.textContent = 'Selected: now copy it'),
  );
}

for (const button of document.querySelectorAll<HTMLElement>('[data-copy]'))
  button.onclick = () => copy(button);

const printable: Printable[] = [];
prepareForPrinting(printable);

const rows = find('#rows');
void unpack(rows.textContent).then((tasks) => {
  if (tasks.length === 0) return;
  const dates = rows.dataset.zone ? dateFormat(rows.dataset.zone, '2-digit') : undefined;
  const table = new Table(tasks, dates);
  printable.push(table);
  if (dates && document.querySelector('.chart'))
    printable.push(new Timeline(tasks, dates, (label, chosen) => table.show(label, chosen)));
});
