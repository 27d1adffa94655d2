// Records a run in Beliefscope's wire format, with nothing but the stock OpenTelemetry SDK.
import { randomUUID } from "node:crypto";
import { ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import { OTLPTraceExporter } from "@opentelemetry/exporter-trace-otlp-http";
import { BasicTracerProvider, BatchSpanProcessor } from "@opentelemetry/sdk-trace-base";

// The exporter reads OTEL_EXPORTER_OTLP_ENDPOINT.
export const provider = new BasicTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
const tracer = provider.getTracer("beliefscope-example");

// The collector orders a run's events by time, and the SDK's own start times are whole milliseconds.
let clock = 0;
function now() {
  clock = Math.max(performance.timeOrigin + performance.now(), clock + 0.002);
  return clock;
}

export class Run {
  #identity;
  #root;
  #step;
  #beliefs = new Map();

  constructor(agent, request) {
    this.#identity = { "beliefscope.format": 1, "beliefscope.run.id": randomUUID(), "gen_ai.agent.name": agent };
    this.#root = this.#span(`invoke_agent ${agent}`, "end");
    this.#span("beliefscope.start", "start", { "beliefscope.run.request": JSON.stringify(request) }).end(now());
    this.#openStep(0);
  }

  believe(key, value, details = {}) {
    const belief = { key, value, ...details };
    const known = this.#beliefs.has(key);
    this.#step.diff.push(known ? { op: "update", belief, before: this.#beliefs.get(key) } : { op: "add", belief });
    this.#beliefs.set(key, value);
  }

  // Each call opens the next step.
  async call(tool, args) {
    this.#closeStep();
    this.#openStep(this.#step.number + 1, 1);
    const span = this.#span(`execute_tool ${tool.name}`, "call", {
      "beliefscope.step.number": this.#step.number,
      "gen_ai.tool.name": tool.name,
      "gen_ai.tool.call.id": randomUUID(),
      "gen_ai.tool.call.arguments": JSON.stringify(args),
    });
    try {
      const result = await tool(args);
      span.setAttribute("gen_ai.tool.call.result", JSON.stringify(result));
      return result;
    } catch (error) {
      span.setAttribute("error.type", error.name).setStatus({ code: SpanStatusCode.ERROR, message: error.message });
      throw error;
    } finally {
      span.end(now());
    }
  }

  end(answer, status = "ok") {
    this.#closeStep();
    this.#root.setAttributes({
      "beliefscope.run.status": status,
      "beliefscope.run.step_count": this.#step.number + 1,
      "beliefscope.run.answer": JSON.stringify(answer),
    });
    this.#root.end(now());
  }

  #openStep(number, calls = 0) {
    const attributes = { "beliefscope.step.number": number, "beliefscope.step.call_count": calls };
    this.#step = { number, diff: [], span: this.#span("beliefscope.step", "step", attributes) };
  }

  #closeStep() {
    this.#step.span.setAttribute("beliefscope.step.diff", JSON.stringify(this.#step.diff)).end(now());
  }

  #span(name, role, own = {}) {
    const attributes = { ...this.#identity, "beliefscope.role": role, ...own };
    const parent = this.#root ? trace.setSpan(ROOT_CONTEXT, this.#root) : undefined;
    return tracer.startSpan(name, { attributes, startTime: now() }, parent);
  }
}
