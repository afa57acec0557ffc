// The report's script. The build bundles this folder into `assets.generated.ts`.
import type { TaskRow } from '../rows.ts';
import { find } from './find.ts';
import { Table } from './table.ts';
import { Timeline } from './timeline.ts';

async function unpack(base64: string): Promise<TaskRow[]> {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length).map((_, i) => text.charCodeAt(i));
  const json = new Blob([bytes]).stream().pipeThrough(new DecompressionStream('gzip'));
  return new Response(json).json() as Promise<TaskRow[]>;
}

void unpack(find('#rows').textContent).then((tasks) => {
  if (tasks.length === 0) return;
  const table = new Table(tasks);
  if (document.querySelector('canvas')) new Timeline(tasks, (task) => table.reveal(task));
  document.addEventListener('click', ({ target }) => {
    const link = (target as Element).closest<HTMLElement>('a[data-process]');
    if (link) table.showProcess(link.dataset.process);
  });
});
