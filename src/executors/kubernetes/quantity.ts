// Kubernetes' way to write an amount: `3920m`, `16Gi`, `1e3`.

const SUFFIXES = 'num KMGTPE';

/** 0 for what is not one. */
export function readQuantity(text = ''): number {
  const [, number, prefix = ' ', isBinary] =
    /^([\d.]+(?:[eE][+-]?\d+)?)([numkKMGTPE])?(i)?$/.exec(text) ?? [];
  const power = SUFFIXES.indexOf(prefix === 'k' ? 'K' : prefix) - SUFFIXES.indexOf(' ');
  const factor = (isBinary ? 1024 : 1000) ** Math.abs(power);
  return (power < 0 ? Number(number) / factor : Number(number) * factor) || 0;
}
