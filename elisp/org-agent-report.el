;;; org-agent-report.el --- Reports, and the links in them -*- lexical-binding: t -*-

;;; Commentary:

;; A link of the type org-agent leads to an entry that need not have an ID.
;; The kernel writes such links, and finds their entries again.

;;; Code:

(require 'ol)
(require 'org-agent-core)
(require 'org-agent-feed)
(require 'org-agent-position)

(defun org-agent-report-follow (address &optional _prefix)
  "Show the entry that the org-agent link with ADDRESS leads to."
  (let ((position (car (org-agent-request-now 'follow (list :links (vector address))))))
    (when (plist-get position :lost) (user-error "Org-agent: %s" (plist-get position :lost)))
    (org-agent-position-visit position t)))

(defun org-agent-report--export (_address description &rest _)
  "Return DESCRIPTION, as an exported link has nowhere to lead."
  (or description ""))

(org-link-set-parameters "org-agent"
                         :follow #'org-agent-report-follow
                         :export #'org-agent-report--export
                         :help-echo "Go to this entry")

(defun org-agent-report-files (&optional regexp)
  "Return the paths of the reports whose names match REGEXP, the newest first."
  (let ((folder (org-agent-path "home:memory/reports/")))
    (and (file-directory-p folder)
         (nreverse (seq-filter (lambda (path) (string-suffix-p ".org" path))
                               (directory-files folder t (or regexp "\\`[0-9]")))))))

(defun org-agent-report-buffer (path)
  "Return a buffer for reading the report at PATH."
  (with-current-buffer (find-file-noselect path 'nowarn)
    (visual-line-mode)
    (current-buffer)))

;;;###autoload
(defun org-agent-report (&optional choose)
  "Show the latest report of a routine.
With the prefix argument CHOOSE, ask which."
  (interactive "P")
  (let ((files (or (org-agent-report-files) (user-error "No routine has left a report yet"))))
    (pop-to-buffer
     (org-agent-report-buffer
      (if choose
          (org-agent-completing-read
           "Report: " (mapcar (lambda (path) (cons (file-name-base path) path)) files))
        (car files))))))

(provide 'org-agent-report)
;;; org-agent-report.el ends here
