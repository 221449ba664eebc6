// All that the CLI uses of this package. It is left out of the bundle for the other commands.
export { runDaemon } from "./server/daemon.ts"
export { serveStreams } from "./server/stdio.ts"
export { type Host, type Sighting, survey } from "./viewing.ts"
export { Row } from "./wire/calls.ts"
export { blankTerminal } from "../output/screen/snapshot.ts"
