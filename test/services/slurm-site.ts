// The test Slurm for the life of one `describe`, and projects that run on it.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import { eventually, projectWith } from '../support/runs.ts';
import { startSlurm } from './slurm.ts';

export const soon = (check) => eventually(check, 200);
export const SHELL = '#!/bin/sh\nPATH=${PATH#*:}\n';

export function siteWith(options) {
  const site = {};
  beforeAll(async () => void Object.assign(site, await startSlurm(options)));
  afterAll(() => site.close?.());

  /** Programs under `bin` stand in front of Slurm's. */
  site.project = (tasks, files = {}) => {
    const env = { ...site.env };
    const project = projectWith(
      { 'j.yaml': { tasks }, ...files },
      ['--executor', 'slurm', '--json'],
      env,
    );
    env.PATH = `${project.path('bin')}:${env.PATH}`;
    return {
      ...project,
      logged: (count) => soon(() => expect(project.lines('log')).toHaveLength(count)),
      go: () => writeFileSync(project.path('go'), ''),
    };
  };
  site.submissions = () =>
    readFileSync(join(site.dir, 'ctld.log'), 'utf8').match(/_slurm_rpc_submit_batch_job: JobId/g)
      ?.length ?? 0;
  site.jobs = (states = 'all') =>
    site.ask('squeue', '-h', '-t', states, '-o', '%i').split('\n').filter(Boolean);
  return site;
}

export const recordsOf = ({ json }) =>
  Object.fromEntries(json.tasks.map(({ name, attempts }) => [name, attempts]));
