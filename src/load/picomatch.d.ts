declare module 'picomatch' {
  export default function picomatch(
    glob: string,
    options: { posix: boolean },
  ): (path: string) => boolean;
}
