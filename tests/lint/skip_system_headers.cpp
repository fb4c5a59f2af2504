// A plugin for clang-tidy 19, which otherwise spends most of its time on system headers and then discards what it found
// there. The checks walk only the project's declarations, with every instance of its templates.
#include <clang-tidy/ClangTidyCheck.h>
#include <clang-tidy/ClangTidyModule.h>
#include <clang-tidy/ClangTidyModuleRegistry.h>
#include <clang/AST/ASTConsumer.h>
#include <clang/Frontend/FrontendPluginRegistry.h>

#include <set>
#include <utility>
#include <vector>

namespace argand::lint {
namespace {

using namespace clang;

bool is_system(const Decl& declaration) {
  const SourceLocation location = declaration.getLocation();
  return location.isValid() && declaration.getASTContext().getSourceManager().isInSystemHeader(location);
}

/// The project's classes that are declared in a namespace without a definition.
void collect_forward_names(const DeclContext& parent, std::set<StringRef>& names) {
  for (const Decl* declaration : parent.decls()) {
    if (is_system(*declaration)) continue;
    if (isa<NamespaceDecl, LinkageSpecDecl>(declaration)) collect_forward_names(*cast<DeclContext>(declaration), names);
    const auto* record = dyn_cast<CXXRecordDecl>(declaration);
    if (record != nullptr && !record->hasDefinition()) names.insert(record->getName());
  }
}

void collect_scope(const DeclContext& parent, const std::set<StringRef>& forward_names, std::vector<Decl*>& scope) {
  for (Decl* declaration : parent.decls()) {
    const auto* record = dyn_cast<CXXRecordDecl>(declaration);
    const auto* primary = dyn_cast<ClassTemplateDecl>(declaration);
    // bugprone-forward-declaration-namespace compares a forward declaration with all classes of that name.
    if (!is_system(*declaration) || (record != nullptr && forward_names.count(record->getName()) != 0)) {
      scope.push_back(declaration);
    } else if (isa<NamespaceDecl, LinkageSpecDecl>(declaration)) {
      collect_scope(*cast<DeclContext>(declaration), forward_names, scope);
    } else if (primary != nullptr && primary->isCanonicalDecl()) {
      // Instances of the project's partial specialisations belong to the system's template.
      for (ClassTemplateSpecializationDecl* instance : primary->specializations()) {
        if (!instance->isExplicitInstantiationOrSpecialization() && !is_system(*instance)) scope.push_back(instance);
      }
    }
  }
}

class NarrowScope : public ASTConsumer {
  void HandleTranslationUnit(ASTContext& context) override {
    std::set<StringRef> forward_names;
    std::vector<Decl*> scope;
    collect_forward_names(*context.getTranslationUnitDecl(), forward_names);
    collect_scope(*context.getTranslationUnitDecl(), forward_names, scope);
    context.setTraversalScope(scope);
  }
};

/// Not a check, since those run in no set order and some start a walk of their own.
class BeforeTheChecks : public PluginASTAction {
  std::unique_ptr<ASTConsumer> CreateASTConsumer(CompilerInstance& /*compiler*/, StringRef /*file*/) override {
    return std::make_unique<NarrowScope>();
  }
  bool ParseArgs(const CompilerInstance& /*compiler*/, const std::vector<std::string>& /*arguments*/) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

bool takes_rvalue_reference(const FunctionDecl& function) {
  const FunctionDecl* pattern = function.getTemplateInstantiationPattern();
  return pattern != nullptr && llvm::any_of(pattern->parameters(), [](const ParmVarDecl* parameter) {
           return parameter->getType().getNonPackExpansionType()->isRValueReferenceType();
         });
}

/// Adds the system's functions into which the project forwards an argument, directly or through others.
void add_forwarding_functions(ASTContext& context, std::vector<Decl*>& scope) {
  using namespace ast_matchers;
  const auto call = expr(invocation(hasDeclaration(functionDecl().bind("called"))));
  std::set<const FunctionDecl*> seen;
  for (auto calls = match(call, context); !calls.empty();) {
    const FunctionDecl* function = calls.pop_back_val().getNodeAs<FunctionDecl>("called")->getDefinition();
    if (function == nullptr || !is_system(*function) || !takes_rvalue_reference(*function)) continue;
    if (!seen.insert(function).second) continue;
    scope.push_back(const_cast<FunctionDecl*>(function));
    calls.append(match(decl(forEachDescendant(call)), *function, context));
  }
}

/// Widens the scope once the walk has taken its copy. A check that asks whether an argument is changed follows it into
/// system headers, and needs the parents of the nodes there. Mapping all of them would take a third of the time.
class WidenScope : public tidy::ClangTidyCheck {
 public:
  using ClangTidyCheck::ClangTidyCheck;

  void registerMatchers(ast_matchers::MatchFinder* finder) override {
    // Every translation unit begins with the compiler's own typedefs.
    finder->addMatcher(ast_matchers::typedefDecl(), this);
  }

  void check(const ast_matchers::MatchFinder::MatchResult& result) override {
    if (std::exchange(widened_, true)) return;
    std::vector<Decl*> scope = result.Context->getTraversalScope();
    add_forwarding_functions(*result.Context, scope);
    result.Context->setTraversalScope(scope);
  }

 private:
  bool widened_ = false;
};

class Checks : public tidy::ClangTidyModule {
  void addCheckFactories(tidy::ClangTidyCheckFactories& factories) override {
    factories.registerCheck<WidenScope>("argand-widen-scope");
  }
};

const FrontendPluginRegistry::Add<BeforeTheChecks> action("argand-narrow-scope", "Hides system headers from checks");
const tidy::ClangTidyModuleRegistry::Add<Checks> checks("argand", "Completes argand-narrow-scope");

}  // namespace
}  // namespace argand::lint
