import * as fc from "fast-check";

// The same cases on every run, so that a failure is the change's and not the dice's.
fc.configureGlobal({ seed: 1, numRuns: 200 });

export { fc };
