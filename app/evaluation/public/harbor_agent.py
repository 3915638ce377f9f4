"""Bosal as an agent of Harbor: `harbor run --agent bosal.app.evaluation.public.harbor_agent:Bosal`.

Only Harbor imports this module, in an environment of its own. Harbor is no dependency, so mypy does not see it.
"""

# mypy: disable-error-code="import-not-found, misc"

from pathlib import Path

from harbor.agents.agent_auth_resolution import ModelConnectionSpec, require_api_key_for_default_endpoint
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import BaseInstalledAgent
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext
from harbor.models.model_api_format import ModelApiFormat

from bosal.app.evaluation.public import container

_PROTOCOLS = {
    ModelApiFormat.ANTHROPIC_MESSAGES: "anthropic",
    ModelApiFormat.OPENAI_RESPONSES: "responses",
    ModelApiFormat.OPENAI_CHAT_COMPLETIONS: "chat",
}


class Options(InstalledAgentOptions):
    wheel: Path | None = None  # the build that is measured


class Bosal(BaseInstalledAgent):
    capabilities = AgentCapabilities(base_url=True, reasoning_effort=True)
    options_model = Options
    MODEL_CONNECTION = ModelConnectionSpec(
        supported_api_formats=list(_PROTOCOLS),
        default_api_format_by_provider={
            "anthropic": ModelApiFormat.ANTHROPIC_MESSAGES,
            "openai": ModelApiFormat.OPENAI_RESPONSES,
            "default": ModelApiFormat.OPENAI_CHAT_COMPLETIONS,
        },
        api_key_destination_names={"default": "BOSAL_API_KEY"},
        base_url_destination_names={"default": "BOSAL_BASE_URL"},
        inject_default_base_url=True,
    )

    @staticmethod
    def name() -> str:
        return "bosal"

    @classmethod
    def preflight(cls, kwargs: dict[str, object] | None = None, env: dict[str, str] | None = None) -> None:
        options = cls.parse_options(kwargs, env)
        if not options.skip_install and not (options.wheel and options.wheel.expanduser().is_file()):
            raise ValueError("Bosal is installed from a wheel. Run `make build`, and give --ak wheel=dist/FILE.whl.")

    @classmethod
    def check_model_credentials(cls, connection: object, **_: object) -> None:
        require_api_key_for_default_endpoint(connection, cls.name())

    def get_version_command(self) -> str:
        return f"{container.BOSAL} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.split()[-1]

    async def install(self, environment: BaseEnvironment) -> None:
        await self.ensure_system_dependencies(environment, ("bash", "curl", "git"))
        wheel = self.options.wheel.expanduser()
        await environment.upload_file(wheel, f"{container.FOLDER}/{wheel.name}")
        await self.exec_as_root(environment, container.installation(wheel.name))

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        connection = self.model_connection
        if not connection.model_id or "BOSAL_BASE_URL" not in connection.env:
            raise ValueError("Give --model PROVIDER/MODEL, and --base-url if Harbor knows no address for the provider.")
        variables = {
            "BOSAL_PROTOCOL": _PROTOCOLS[connection.model_api_format],
            "BOSAL_MODEL": connection.model_id,
            "BOSAL_EFFORT": self.options.reasoning_effort or "",
            **connection.env,
        }
        prompt = f"{container.FOLDER}/instruction.md"
        text = self.render_instruction(instruction)
        await self._upload_config_text(environment, content=text, remote_path=prompt, filename="instruction.md")

        async def execute(command: str) -> str:
            return str((await self.exec_as_agent(environment, command, env=variables)).stdout or "")

        await container.work(execute, container.BOSAL, prompt, str(self.environment_logs_dir))

    def populate_context_post_run(self, context: AgentContext) -> None:
        for name, value in container.spending(self.logs_dir).items():
            setattr(context, name, value)
