import { loadJobspec } from 'allot/node';
import { describe, expect, test } from 'vitest';
import { projectWith } from '../support/runs.ts';

function load(task, files) {
  const { path } = projectWith({ 'j.yaml': { tasks: [{ name: 't', ...task }] }, ...files });
  return loadJobspec(path('j.yaml'));
}

const tagsOf = (text, command = 'echo $sample', settings = {}) =>
  load({ each: { sheet: 's.csv', ...settings }, command }, { 's.csv': text })
    .tasks.map(({ tag }) => tag)
    .join(' ');

test.each([
  ['nf-core', 'sample,fastq_1,fastq_2\nA,a_1.fq.gz,a_2.fq.gz\nB,b_1.fq.gz,\n', '$fastq_1'],
  ['sarek, read by a script', 'patient,sex,status,sample\nA,XX,0,normal\nB,XY,1,tumor\n', ''],
  ["Snakemake's units", 'sample\tunit\tfq1\nA\t1\ta.fq\n# second batch\nB\t1\tb.fq\n', '$unit'],
  ['QIIME 1', '#SampleID\tBarcode\n#An example, from the lab\nA\tACGT\nB\tTTGA\n', '$SampleID'],
  ['QIIME 1, read by a script', '#SampleID\tBarcode\nA\tACGT\nB\tTTGA\n', ''],
  ['QIIME 2', 'sample-id\tsite\n#q2:types\tcategorical\nA\tgut\nB\tskin\n', '$sample_id'],
  ['PLINK 2', '#FID\tIID\tSEX\nA\t1\t2\nB\t2\t1\n', '$IID'],
  ['a table with lines of metadata', '##format=1\n##by=x,y\n#CHROM\tPOS\nA\t1\nB\t2\n', '$POS'],
  ["NumPy's header", '# sample,depth\nA,1\nB,2\n', '$sample'],
  ['an old header as a comment', '#sample,reads\nsample,reads\nA,1\nB,2\n', '$sample'],
  ['a comment above the header', '#from the lab, on Monday\nsample,reads\nA,1\nB,2\n', '$sample'],
  ['a sentence as a comment', 'sample,reads\nA,1\n# resequenced, in May\nB,2\n', '$sample'],
  ['comments from a spreadsheet', 'sample,n\nA,1\n# batch 2,\n"# late, new",\nB,2\n', '$sample'],
  ['comments in several styles', 'sample,n\n#note\nA,1\n  # 5" tube\n####\nB,2\n', '$sample'],
  ['a list with comments', '# ours\nsample\nA\n# theirs\nB\n', '$sample'],
  ['a list with a # header', '#sample\nA\nB\n', '$sample'],
  ['a list with a title', 'Our first batch\n\nsample\nA\nB\n', '$sample'],
  ['such a list, read by a script', 'Our first batch\n\nsample\nA\nB\n', ''],
  ["a list with Excel's hint", 'sep=,\nsample\nA\nB\n', '$sample'],
  ['a title of two cells', 'Saved,2024-05-01\n\nsample,n,m\nA,1,1\nB,2,2\n', '$sample'],
  ['a rule under the header', 'sample | n\n--- | ---\nA | 1\nB | 2\n', '$sample'],
  ['unknown names above files', 'organ,source\nA,a.fq\nB,b.fq\n', ''],
  ['years as names', 'sample,2019,2020\nA,10,20\nB,30,40\n', ''],
  ['a note of two lines', 'sample,note\nA,"big, red\nand late"\nB,tube 5"\n', '$sample'],
])('%s is read as it is', (_, text, used) => {
  expect(tagsOf(text, `echo ${used}`)).toBe('A B');
});

test.each([
  ['sample,reads\nnuclear,n.fq\ntotal,t.fq\n', 'nuclear total'],
  ['sample,replicate\npolyA,1\ntotal,1\ntotal,2\n', 'polyA total total'],
  ['sample,rate\nmax,0.1\nsum,0.1\nmean,0.1\n', 'max sum mean'],
  ['sample,depth\nA,10\nB,20\nC,30\n', 'A B C'],
  ['sample,depth\nA,10\nB,20\nTotal RNA,5\n', 'A B Total RNA'],
  ['sample,kind\nA,polyA\nB,total\n', 'A B'],
  ['sample,reads\nA,a.fq\nsample,b.fq\n', 'A sample'],
  ['sample\n#1\n#2\n', '#1 #2'],
])('%j has no row that is in doubt', (text, tags) => {
  expect(tagsOf(text)).toBe(tags);
});

describe.each([
  ['sample,reads\nA,10\nB,20\nTotal,30\n', 4, 'totals', 'A B Total'],
  ['sample,reads\nA,10\nB,20\nTOTAL:,99\n', 4, 'totals', 'A B TOTAL:'],
  ['sample,reads\nA,10\nB,20\nA+B total,30\nC,5\n', 4, 'totals', 'A B A+B total C'],
  ['sample;GB;file\nA;1,5;a.fq\nB;2;b.fq\nSum;3,5;\n', 4, 'totals', 'A B Sum'],
  ['sample,n\nTotal,30\nA,10\nB,20\n', 2, 'totals', 'Total A B'],
  ['sample,n\nA,10\nB,20\nMean,15\n', 4, 'totals', 'A B Mean'],
  ['sample\nA\nB\nTotal: 2\n', 4, 'totals', 'A B Total: 2'],
  ['sample,reads\nA,a.fq\nsample,reads\nB,b.fq\n', 3, 'repeats', 'A sample B'],
  ['\uFEFFsample,n\nA,1\n\uFEFF"N","Sample"\nB,2\n', 3, 'repeats', 'A N B'],
  ['#sample,n\nA,1\n#sample,n\nB,2\n', 3, 'repeats', 'A #sample B'],
  ['sample\nA\nsample\nB\n', 3, 'repeats', 'A sample B'],
  ['sample,note\nA,"big\nB,ok\nC,tube 5"\n', 2, 'quote', 'A'],
  ['sample,note\nA,x\nB,"\nC,"\n', 3, 'quote', 'A B'],
  ['sample\n"A\nB"\nC\n', 2, 'quote', 'A\nB C'],
  ['sample,reads\nA,a.fq\n#B,b.fq\n', 3, "comment: '#'", 'A #B'],
  ['sample,reads\nA,a.fq\n# 2,b.fq\n', 3, "comment: '#'", 'A # 2'],
  ['sample, reads\nA, a.fq\n# 2, b.fq\n', 3, "comment: '#'", 'A # 2'],
  ['"sample","n"\n"A","1"\n"#B","2"\n', 3, '#', 'A #B'],
  ['sample\nA\n#B\n', 3, "comment: '#'", 'A #B'],
])('%j', (text, line, cause, tags) => {
  test('is refused, with its line and what settles it', () => {
    expect(() => tagsOf(text)).toThrow(new RegExp(`s.csv:${line}: .*${cause}.*keep: true`));
  });
  test('is all data with keep', () => {
    expect(tagsOf(text, undefined, { keep: true })).toBe(tags);
  });
});

test('two sheets that were joined are refused, though the first has another separator', () => {
  expect(() => tagsOf('sample\tfq\nA\ta.fq\nsample,fq\nB,b.fq\n')).toThrow(
    /s.csv:1: .* line 3, with another separator/,
  );
});

test.each(['#B,b.fq', '# B,b.fq', '"#B","b.fq"'])('comment skips the row %s', (row) => {
  expect(tagsOf(`sample,reads\nA,a.fq\n${row}\n`, undefined, { comment: '#' })).toBe('A');
});

test.each([
  ['liver\nlung\n', '$item', /s.csv:1: this may be a row.*columns: \[item\].*header: 1/],
  ['sample_a\nsample_b\n', '', /s.csv:1: this may be a row/],
  ['liver,NA\nlung,5\n', '', /s.csv:1: this may be a row/],
  ['patient,a.fq\ncontrol,b.fq\n', '', /s.csv:1: this looks like a row/],
  ['tumor,a.fq\nnormal,b.fq\n', '${tumor-}', /s.csv:1: this looks like a row/],
  ['seed\nleaf\nroot\n', '$tissue', /nothing sets \$tissue.*columns: seed.*header missing/],
  ['liver,x\nsample,reads\nskin,y\n', '$sample', /s.csv:1: .*one on line 2.*header: 2/],
  ['[Header]\nVersion,4\n[Data]\nSample_ID,n\nA,1\n', '$Sample_ID', /header: 4/],
  ['FID IID\nf1 a\nf2 b\n', '$IID', /only spaces between them/],
  ['clade\na|b\nc|d', '', /s.csv:1: this may be a title, or the header of one column/],
])('the header of %j is in doubt', (text, used, message) => {
  expect(() => tagsOf(text, `echo ${used}`)).toThrow(message);
});

test('with columns, a line that names them is no row, and a first row with # is not lost', () => {
  const read = (text) => tagsOf(text, undefined, { columns: ['sample', 'reads'] });
  expect(read('# name,file\nA,a.fq\n')).toBe('A');
  expect(() => read('sample,reads\nA,a.fq\n')).toThrow(/s.csv:1: this repeats/);
  expect(() => read('# 2,b.fq\nA,a.fq\n')).toThrow(/s.csv:1: this begins with #/);
});

describe('two files with one stem', () => {
  const read = (task) => load({ each: '*.fq', ...task }, { 's1.R1.fq': '', 's1.R2.fq': '' }).tasks;

  test.each([
    { command: 'cat "$item" > "$stem.out"' },
    { command: ['cp', '{{item}}', '{{ stem }}.out'] },
    { command: 'true', outputs: '{{stem}}.out' },
    { command: 'true', before: 'cd ${stem}', each: { cross: ['*.fq', { k: [1, 2] }] } },
  ])('are refused in %j', (task) => {
    expect(() => read(task)).toThrow(/s1.R1.fq and s1.R2.fq have the same stem.*keep: true/);
  });

  test.each([
    { command: 'gzip "$item"', tag: '{{stem}}' },
    { command: 'stem=$(basename "$item" .fq); touch "$stem.out"' },
    { command: 'cp "$item" "$stem/"', each: { sheet: '*.fq', keep: true } },
  ])('are read in %j', (task) => {
    expect(read(task)).toHaveLength(2);
  });
});
