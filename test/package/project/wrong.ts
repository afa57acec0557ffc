import { definePlugin } from 'allot';

definePlugin({ name: 'wrong', setup: () => ({ onFailure: () => ({ action: 'again' }) }) });
