declare module 'semver/classes/range.js' {
  export default class Range {
    constructor(range: string, options: { includePrerelease: boolean });
    test(version: string): boolean;
  }
}
