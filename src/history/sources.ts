// The one table of the kinds of history. A new kind is a file with its source, and a row here.
import { readRecordedRun } from './journal/run.ts';
import { benchmark } from './readers/benchmark.ts';
import { nextflowReport } from './readers/nextflow-report.ts';
import { sacct } from './readers/sacct/read.ts';
import { seqera } from './readers/seqera.ts';
import { swf } from './readers/swf.ts';
import { ownRecords, table } from './readers/table.ts';
import { recall, REMEMBERED_FILE } from './remember.ts';
import type { FileSource, FolderSource, Source } from './source.ts';

const runFolder: FolderSource = {
  marks: /^journal\.jsonl$/,
  ownsFolder: true,
  adviceFormat: 'allot',
  read: (dir) => readRecordedRun(dir).then((run) => ({ records: run.records, run })),
};

export const remembered: FolderSource = {
  marks: REMEMBERED_FILE,
  ownsFolder: false,
  read: (dir, warn) => ({ records: recall(dir, warn) }),
};

/** The fullest come first. The first that recognizes a text reads it, and the first that has an attempt gives it. */
export const SOURCES: readonly Source[] = [
  runFolder,
  ownRecords,
  remembered,
  seqera,
  nextflowReport,
  benchmark,
  sacct,
  swf,
  table,
];

export const FILE_SOURCES: readonly FileSource[] = SOURCES.filter((one) => 'recognizes' in one);
export const FOLDER_SOURCES: readonly FolderSource[] = SOURCES.filter((one) => 'marks' in one);
