from sweepconsole.demo.incidents import runner_switch
from sweeps.runner.supervisor import Supervisor


class SwitchedRunner:
    """The real runner, which the demo's incidents page can stop and start."""

    def __init__(self) -> None:
        runner_switch().unlink(missing_ok=True)
        self.supervisor: Supervisor | None = None

    def tick(self) -> None:
        if runner_switch().exists():
            self.stop()
        else:
            self.supervisor = self.supervisor or Supervisor()
            self.supervisor.tick()

    def stop(self) -> None:
        if self.supervisor:
            self.supervisor.stop()
        self.supervisor = None
