// Reads a PDF with Poppler: its text, where its words are, and its pixels.
import { execFileSync } from 'node:child_process';

const run = (program, ...args) => execFileSync(program, args, { maxBuffer: 2 ** 28 });

export function readPdf(file) {
  const pages = run('pdftotext', '-bbox', file, '-').toString().split('<page ').slice(1);
  return {
    /** With no white space, since a line may break anywhere. */
    text: run('pdftotext', '-raw', file, '-').toString().replace(/\s+/g, ''),
    /** Places are in points. */
    words: pages.flatMap((page, at) =>
      Array.from(
        page.matchAll(/xMin="([\d.]+)" yMin="([\d.]+)"[^>]*>([^<]*)</g),
        ([, x, y, text]) => ({
          page: at + 1,
          x: Number(x),
          y: Number(y),
          text,
        }),
      ),
    ),
    /** The places on a page whose red, green and blue pass a test. */
    placesOf(page, isWanted) {
      const image = run('pdftoppm', '-r', '72', '-f', `${page}`, '-l', `${page}`, file);
      const [header, width] = /^P6\s(\d+) \d+\s255\s/.exec(image.toString('latin1', 0, 30));
      const places = [];
      for (let at = 0; header.length + 3 * at < image.length; at++) {
        const from = header.length + 3 * at;
        if (isWanted(image[from], image[from + 1], image[from + 2]))
          places.push({ x: at % width, y: Math.floor(at / width) });
      }
      return places;
    },
  };
}
