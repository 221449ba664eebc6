// The probes, as they are.
import "../../../probes/interrupted-start.test.ts"
import "../../../probes/failed-signal.test.ts"
