let runs = store::update("runs", |count| (count ?? 0) + 1);
print(`Hello from run ${runs}, for ${input.scheduledTime}`);
