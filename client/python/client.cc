#include "client/python/binding.h"
#include "tercet/access.h"

namespace tercet::python {
namespace {

using Client = Handle<sdk::Client>;
using Stop = std::stop_source;

sdk::ClientOptions to_options(const py::dict& given) {
  sdk::ClientOptions options;
  std::optional<std::string> protocol;
  std::function<void(const py::bytes&)> on_notice;
  std::function<void(const std::string&, std::uint64_t, std::uint64_t)> on_progress;
  read(given, "protocol", protocol);
  read(given, "public_weights", options.public_weights);
  read(given, "patience", options.faults.patience);
  read(given, "timeout", options.faults.timeout);
  read(given, "wait_when_busy", options.faults.wait_when_busy);
  read(given, "on_notice", on_notice);
  read(given, "on_progress", on_progress);
  if (protocol) options.protocol = sdk::parse_protocol(*protocol);
  options.on_notice = [on_notice](const std::string& text) {
    const py::gil_scoped_acquire acquire;
    on_notice(text);
  };
  if (on_progress)
    options.on_progress = [on_progress](const sdk::Progress& now) {
      on_progress(now.activity, now.done, now.total);
    };
  return options;
}

Client connect(const std::vector<std::string>& files, const py::dict& options) {
  return Client(sdk::Client::connect_all({files.begin(), files.end()}, to_options(options)));
}

Client local(int device, const std::string& folder, const py::dict& options) {
  return Client(sdk::Client::local({static_cast<sdk::Device>(device), folder}, to_options(options)));
}

Client clear(int engine, const py::dict& options) {
  return Client(sdk::Client::clear(static_cast<sdk::ClearEngine>(engine), to_options(options)));
}

Client clear_on(int device, const py::dict& options) {
  return Client(sdk::Client::clear_on(static_cast<sdk::Device>(device), to_options(options)));
}

py::dict share(const Client& client, const Stop& stop, const std::string& checkpoint, const std::string& name,
               const std::vector<std::string>& tasks, const std::vector<std::string>& protocols, bool replace,
               bool public_weights) {
  sdk::ShareOptions options = {.tasks = tasks, .replace = replace, .public_weights = public_weights};
  for (const std::string& protocol : protocols) options.protocols.push_back(sdk::parse_protocol(protocol));
  return to_dict(
      released(stop, client, [&](auto& open) { return open.share(checkpoint, name, options); }).model);
}

void change_access(const Client& client, const Stop& stop, bool grants, bool of_model,
                   const std::string& name, const std::optional<std::string>& to,
                   const std::vector<std::string>& rights) {
  const sdk::Kind kind = of_model ? sdk::Kind::model : sdk::Kind::collection;
  released(stop, client, [&](auto& open) {
    (grants ? sdk::grant : sdk::revoke)(open, kind, name, {to, rights});
  });
}

py::list list_models(const Client& client, const Stop& stop) {
  return to_list(released(stop, client, std::mem_fn(&sdk::Client::list_models)),
                 [](const sdk::ModelEntry& each) {
                   return py::dict("name"_a = each.name, "architecture"_a = each.architecture,
                                   "protocols"_a = to_list(each.protocols, sdk::protocol_name),
                                   "stored_bytes"_a = each.stored_bytes, "problem"_a = each.problem,
                                   "public_weights"_a = each.public_weights);
                 });
}

py::list status(const Client& client, const Stop& stop) {
  return to_list(released(stop, client, std::mem_fn(&sdk::Client::status)), [](const sdk::PartyInfo& each) {
    return py::dict("address"_a = each.address, "ready"_a = each.ready, "problem"_a = each.problem,
                    "device"_a = each.device, "version"_a = each.version);
  });
}

}  // namespace

void bind_client(py::module_& module) {
  py::class_<Client>(module, "Client")
      .def_static("connect", connect)
      .def_static("local", local)
      .def_static("clear", clear)
      .def_static("clear_on", clear_on)
      .def("close", &Client::close)
      .def("open",
           [](const Client& client, const Stop& stop, const std::string& name) {
             return Handle(released(stop, client, [&](auto& open) { return open.open(name); }));
           })
      .def("share", share)
      .def("change_access", change_access)
      .def("list_models", list_models)
      .def("remove_model",
           [](const Client& client, const Stop& stop, const std::string& name) {
             released(stop, client, [&](auto& open) { open.remove_model(name); });
           })
      .def("status", status);
}

}  // namespace tercet::python
