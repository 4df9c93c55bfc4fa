// The Widget operator on controller-runtime, for comparison.
package main

import (
	"context"
	"errors"
	"log"
	"net/http"
	"os"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

type Widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              struct {
		Size int64  `json:"size"`
		Note string `json:"note,omitempty"`
	} `json:"spec"`
	Status struct {
		Seen int64 `json:"seen,omitempty"`
	} `json:"status"`
}

type WidgetList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Widget `json:"items"`
}

func (w *Widget) DeepCopyObject() runtime.Object {
	copied := *w
	w.ObjectMeta.DeepCopyInto(&copied.ObjectMeta)
	return &copied
}

func (l *WidgetList) DeepCopyObject() runtime.Object {
	copied := *l
	copied.Items = make([]Widget, len(l.Items))
	for i := range l.Items {
		copied.Items[i] = *l.Items[i].DeepCopyObject().(*Widget)
	}
	return &copied
}

type reconciler struct{ client.Client }

func (r reconciler) Reconcile(ctx context.Context, request ctrl.Request) (ctrl.Result, error) {
	var widget Widget
	if err := r.Get(ctx, request.NamespacedName, &widget); err != nil || widget.Status.Seen == widget.Spec.Size {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	before := client.MergeFrom(widget.DeepCopyObject().(*Widget))
	widget.Status.Seen = widget.Spec.Size
	return ctrl.Result{}, r.Status().Patch(ctx, &widget, before)
}

type validator struct{}

func (validator) ValidateCreate(_ context.Context, widget *Widget) (admission.Warnings, error) {
	if widget.Spec.Size < 0 {
		return nil, errors.New("spec.size is negative")
	}
	return nil, nil
}

func (v validator) ValidateUpdate(ctx context.Context, _, widget *Widget) (admission.Warnings, error) {
	return v.ValidateCreate(ctx, widget)
}

func (validator) ValidateDelete(context.Context, *Widget) (admission.Warnings, error) {
	return nil, nil
}

// With a port and a folder of certificates after its address, it also serves a validating webhook.
func addWebhook(manager ctrl.Manager, port, folder string) {
	number, err := strconv.Atoi(port)
	must(err)
	server := webhook.NewServer(webhook.Options{Host: "127.0.0.1", Port: number, CertDir: folder})
	server.Register("/validate/check-size", admission.WithValidator[*Widget](manager.GetScheme(), validator{}))
	must(manager.Add(server))
	must(manager.AddReadyzCheck("webhook", server.StartedChecker()))
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	ctrl.SetLogger(zap.New())
	scheme, version := runtime.NewScheme(), schema.GroupVersion{Group: "example.com", Version: "v1"}
	scheme.AddKnownTypes(version, &Widget{}, &WidgetList{})
	metav1.AddToGroupVersion(scheme, version)
	config := ctrl.GetConfigOrDie()
	config.QPS = -1
	manager, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                 scheme,
		Cache:                  cache.Options{DefaultTransform: cache.TransformStripManagedFields()},
		Metrics:                metrics.Options{BindAddress: "0"},
		HealthProbeBindAddress: os.Args[1],
	})
	must(err)
	if len(os.Args) > 2 {
		addWebhook(manager, os.Args[2], os.Args[3])
	}
	ctx := ctrl.SetupSignalHandler()
	informer, err := manager.GetCache().GetInformer(ctx, &Widget{}, cache.BlockUntilSynced(false))
	must(err)
	must(manager.AddReadyzCheck("cache", func(*http.Request) error {
		if !informer.HasSynced() {
			return errors.New("listing")
		}
		return nil
	}))
	options := controller.Options{MaxConcurrentReconciles: 16}
	must(ctrl.NewControllerManagedBy(manager).For(&Widget{}).WithOptions(options).Complete(reconciler{manager.GetClient()}))
	must(manager.Start(ctx))
}
