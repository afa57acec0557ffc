/** As in package.json, which a bundled program does not have. A test keeps the two the same. */
export const VERSION = '0.3.0';
