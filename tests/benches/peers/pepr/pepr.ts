import { a, Capability, PeprModule } from "pepr";
import manifest from "./package.json";

const rules = new Capability({ name: "rules", description: "The same as in the benchmark's kubefn module" });

rules.When(a.Pod).IsCreated().Mutate(request => {
  request.SetLabel("team", "shop");
  for (const container of request.Raw.spec!.containers) {
    container.securityContext = { ...container.securityContext, runAsNonRoot: true };
  }
});

rules.When(a.Pod).IsCreated().Validate(request =>
  request.Raw.spec!.containers.some(it => it.securityContext?.privileged) ? request.Deny("privileged") : request.Approve(),
);

const peer = new PeprModule(manifest, [rules], { deferStart: true });
if (process.env.PEPR_MODE !== "build") {
  // Left to itself it would listen on every interface.
  peer.start({ port: Number(process.env.PORT), host: "127.0.0.1" } as unknown as number);
}
