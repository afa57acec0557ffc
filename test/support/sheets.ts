export const HOSTILE_VALUES = [
  '$(touch x)',
  'a\n#SBATCH --bad\nb',
  `it's "so"; touch x`,
  '`touch x`, \\ * {{id}} $&',
];

/** As a spreadsheet saves it: a BOM, CRLF, semicolons and an empty row. */
export const HOSTILE_SHEET = `\uFEFFid;code\r\n;\r\n${HOSTILE_VALUES.map((value, id) => `${id};"${value.replaceAll('"', '""')}"\r\n`).join('')}`;

/** They write each row's value to `ID.env` and, in angle brackets, to `ID.arg`. */
export const HOSTILE_TASKS = [
  { name: 'variable', each: 's.csv', command: 'printf %s "$code" > "$id.env"' },
  {
    name: 'argument',
    each: 's.csv',
    command: ['sh', '-c', 'printf %s "$1" > "$2"', 'sh', '<{{code}}>', '{{id}}.arg'],
  },
];
