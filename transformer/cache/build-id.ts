/** The build defines this. */
declare const HASH_OF_SOURCES: string;

/**
 * Identifies this build of llmethod, which is an input to every cached result. A version number would not do,
 * since two installs from git can share one.
 */
export const BUILD_ID: string = HASH_OF_SOURCES;
