#!/usr/bin/env node
// The `allot` command.
import module from 'node:module';

// From Node 22, compiled code is kept between starts. It applies only to what is imported after this.
(module as { enableCompileCache?: () => void }).enableCompileCache?.();

const { main } = await import('./main.ts');
await main();
