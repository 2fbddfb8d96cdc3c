// A reporter for `node --test`: one JSON object a line. Node's JUnit form names neither
// a test's file nor the reason why a file did not load.
const KEPT = new Set(["test:enqueue", "test:start", "test:pass", "test:fail", "test:stderr"]);

export default async function* report(events) {
  for await (const { type, data } of events) {
    if (!KEPT.has(type)) continue;
    const error = data.details?.error;
    const event = {
      type: type.slice("test:".length),
      name: data.name,
      file: data.file,
      line: data.line,
      nesting: data.nesting,
      suite: data.details?.type === "suite",
      skipped: [data.skip, data.todo].some((mark) => mark !== undefined && mark !== false),
      failure: error?.failureType,
      signal: error?.signal ?? undefined,
      message: String(data.message ?? error?.cause?.message ?? error?.message ?? ""),
    };
    yield `${JSON.stringify(event)}\n`;
  }
  yield '{"type":"end"}\n';
}
